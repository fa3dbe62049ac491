"""The containers around MLIR's ops, read and written without MLIR: the text trailer and bytecode sections."""
