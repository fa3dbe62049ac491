load("//python:layers.bzl", "layer")

layer(
    name = "sizes",
    deps = ["//python/prefold_core/analysis"],
)
