load("//python:layers.bzl", "layer")

layer(
    name = "parameters",
    deps = ["//python/prefold_core/formats"],
)
