"""Stores a constant in the narrowest type that holds it exactly."""
