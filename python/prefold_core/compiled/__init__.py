"""Work that LLVM does: lowering other dialects, and compiling loops. It all happens in a worker process."""
