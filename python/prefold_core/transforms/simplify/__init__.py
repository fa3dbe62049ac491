"""Removes identities, and branches on constants."""
