"""Cancels conversions that undo each other across the boundary of a region."""
