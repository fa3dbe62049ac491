load("//python:layers.bzl", "layer")

layer(
    name = "ir",
    deps = [
        "//cpp_kernels/mlir_bridge:prefold_bridge",
        "//python/prefold_core/parameters",
    ],
)
