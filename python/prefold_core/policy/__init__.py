"""Decides what is worth folding, from types, sizes and users alone."""
