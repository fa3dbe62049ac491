"""Moves trees into initializers, and what initializers store into their globals."""
