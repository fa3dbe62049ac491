load("//python:layers.bzl", "layer")

layer(
    name = "evaluate",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/compiled",
        "//python/prefold_core/numerics",
    ],
)
