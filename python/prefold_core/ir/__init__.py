"""Everything that touches the MLIR bindings: contexts, files, types, attributes and locations."""
