"""Puts results into the module, and removes what they made dead."""
