"""Builds and runs the routines that a manifest declares."""
