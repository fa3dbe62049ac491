"""Replaces each `tensor.dim` with an expression in the sizes at its chain's start."""
