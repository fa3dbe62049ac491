"""The JIT, which compiles and runs what the cheaper engines cannot take. That happens in the worker."""
