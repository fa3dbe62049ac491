load("//python:layers.bzl", "layer")

layer(
    name = "compiled",
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold_core/lowering",
        "//python/prefold_core/numerics",
    ],
)
