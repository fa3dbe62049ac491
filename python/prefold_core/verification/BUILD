load("//python:layers.bzl", "layer")

layer(
    name = "verification",
    deps = [
        "//python/prefold_core/planning",
        "//python/prefold_core/references",
    ],
)
