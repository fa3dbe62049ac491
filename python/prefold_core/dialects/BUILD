load("//python:layers.bzl", "layer")

layer(
    name = "dialects",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/ir",
    ],
)
