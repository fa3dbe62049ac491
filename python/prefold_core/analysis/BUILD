load("//python:layers.bzl", "layer")

layer(
    name = "analysis",
    deps = ["//python/prefold_core/dialects"],
)
