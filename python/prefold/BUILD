load("//python:layers.bzl", "layer")

layer(
    name = "prefold",
    data = [
        "py.typed",
        "report.html",
    ],
    imports = [".."],
    deps = [
        "//passes/prefold_passes",
        "//python/prefold_core/cluster",
    ],
)
