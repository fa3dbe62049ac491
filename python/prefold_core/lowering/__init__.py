"""Takes outlines to the core language, with each dialect's own passes. That happens in the worker."""
