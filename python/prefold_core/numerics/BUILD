load("//python:layers.bzl", "layer")

layer(
    name = "numerics",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/dialects",
    ],
)
