load("//python:layers.bzl", "layer")

layer(
    name = "transforms",
    deps = [
        "//python/prefold_core/planning",
        "//python/prefold_core/policy",
        "//python/prefold_core/rewrite",
        "//python/prefold_core/sizes",
    ],
)
