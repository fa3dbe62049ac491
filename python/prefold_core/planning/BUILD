load("//python:layers.bzl", "layer")

layer(
    name = "planning",
    deps = [
        "//python/prefold_core/evaluate",
    ],
)
