load("//python:layers.bzl", "layer")

layer(
    name = "workers",
    deps = ["//python/prefold_core"],
)
