"""Finds what is constant."""
