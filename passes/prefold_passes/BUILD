load("//python:layers.bzl", "layer")

layer(
    name = "prefold_passes",
    imports = [".."],
    deps = [
        "//python/prefold_core/evaluate",
        "//python/prefold_core/rewrite",
        "//python/prefold_runners",
    ],
)
