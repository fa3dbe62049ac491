load("//python:layers.bzl", "layer")

layer(
    name = "prefold",
    data = ["py.typed"],
    imports = [".."],
    deps = ["//passes/prefold_passes"],
)
