load("//python:layers.bzl", "layer")

layer(
    name = "policy",
    deps = ["//python/prefold_core/analysis"],
)
