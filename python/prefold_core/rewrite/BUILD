load("//python:layers.bzl", "layer")

layer(
    name = "rewrite",
    deps = [
        "//python/prefold_core/analysis",
    ],
)
