load("//python:layers.bzl", "layer")

layer(
    name = "formats",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/tensors",
    ],
)
