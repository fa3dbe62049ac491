"""Lazy tensors: bytes, layouts over them, and streaming them out tile by tile."""
