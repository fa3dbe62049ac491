load("//python:layers.bzl", "layer")

layer(
    name = "prefold_core",
    imports = [".."],
)
