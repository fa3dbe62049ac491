"""Moves a module's large weights into a new pack."""
