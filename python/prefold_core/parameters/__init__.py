"""Archives of weights outside the module: safetensors and GGUF."""
