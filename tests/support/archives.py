"""Writes and reads archives with the formats' own libraries."""

import gguf
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

FORMATS = [".safetensors", ".gguf"]


def save(path, arrays, note="kept", prepare=lambda writer: None):
    if path.suffix == ".safetensors":
        save_file({key: np.ascontiguousarray(array) for key, array in arrays.items()}, path, {"note": note})
        return path
    writer = gguf.GGUFWriter(path, "test")
    writer.add_string("note", note)
    prepare(writer)
    for key, array in arrays.items():
        writer.add_tensor(key, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def load(path):
    if path.suffix == ".safetensors":
        return load_file(path)
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}


def metadata(path):
    if path.suffix == ".safetensors":
        with safe_open(path, "numpy") as file:
            return file.metadata()
    return {name: field.contents() for name, field in gguf.GGUFReader(path).fields.items()}
