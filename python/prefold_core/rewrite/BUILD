load("//python:layers.bzl", "layer")

layer(
    name = "rewrite",
    deps = [
        "//python/prefold_core/evaluate",
        "//python/prefold_core/sizes",
    ],
)
