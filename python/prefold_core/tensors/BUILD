load("//python:layers.bzl", "layer")

layer(
    name = "tensors",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/workers",
    ],
)
