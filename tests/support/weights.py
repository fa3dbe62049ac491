"""Modules whose weights are globals."""

from tests.support.builder import Builder, blob_text, tensor_type, trailer


class GlobalsBuilder(Builder):
    def __init__(self):
        super().__init__()
        self.globals, self.parameters = [], {}

    def load(self, name, array, op="global_load_const"):
        return self.emit(array, f'ml_program.{op} @"{name}" : {tensor_type(array)}')

    def own(self, name, array, traits="private"):
        self.blobs[name] = blob_text(array)
        type = tensor_type(array)
        self.globals.append(f"ml_program.global {traits} @{name}(dense_resource<{name}> : {type}) : {type}")
        return self.load(name, array, "global_load" if "mutable" in traits else "global_load_const")

    def extern(self, key, array):
        self.parameters[key], type = array, tensor_type(array)
        self.globals.append(f'ml_program.global private @"{key}"(#ml_program.extern : {type}) : {type}')
        return self.load(key, array)

    def undefined(self, key, array):
        self.parameters[key] = array
        return self.emit(array, f'arith.constant dense_resource<"{key}"> : {tensor_type(array)}')

    def function(self, header, *results):
        """Ends a function other than @main, with the ops so far."""
        returned = f"{', '.join(v.name for v in results)} : {', '.join(v.type for v in results)}" * bool(results)
        self.globals.append("\n".join([f"func.func {header} {{", *self.lines, f"  return {returned}", "}"]))
        self.lines = []

    def store(self, name, value):
        self.lines.append(f"  ml_program.global_store @{name} = {value}")

    def text(self, *results):
        blobs, self.blobs = self.blobs, {}
        main, self.blobs = super().text(*results), blobs
        return "\n".join([*self.globals, main]) + (trailer(**blobs) if blobs else "")
