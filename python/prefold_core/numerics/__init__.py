"""What each scalar op means, on NumPy arrays. Every op is written once, for all element types."""
