load("//python:layers.bzl", "layer")

layer(
    name = "references",
    deps = [
        "//python/prefold_core/dialects",
        "//python/prefold_core/numerics",
    ],
)
