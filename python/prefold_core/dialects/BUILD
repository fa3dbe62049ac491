load("//python:layers.bzl", "layer")

layer(
    name = "dialects",
    deps = ["//python/prefold_core/ir"],
)
