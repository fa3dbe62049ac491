load("//python:layers.bzl", "layer")

layer(
    name = "prefold_passes",
    imports = [".."],
    deps = [
        "//python/prefold_core/transforms",
        "//python/prefold_core/verification",
        "//python/prefold_runners",
    ],
)
