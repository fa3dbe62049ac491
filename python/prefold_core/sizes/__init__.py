"""The sizes of tensors, as expressions in those that cannot be known."""
