load("//python:layers.bzl", "layer")

layer(
    name = "lowering",
    deps = ["//python/prefold_core/analysis"],
)
