load("//python:layers.bzl", "layer")

layer(
    name = "cluster",
    deps = ["//python/prefold_core/formats"],
)
