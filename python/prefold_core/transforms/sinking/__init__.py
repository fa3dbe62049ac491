"""Moves a layout change that follows a widening onto the narrow data."""
