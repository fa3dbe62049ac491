load("@rules_python//python:defs.bzl", "py_library")
load("//python:layers.bzl", "layer")

layer(
    name = "prefold_runners",
    deps = [
        ":builder",
        "//python/prefold_core/evaluate",
    ],
)

# Apart, so that the runners, which are slow to build, do not depend on the rest of prefold.
py_library(
    name = "builder",
    srcs = [
        "__init__.py",
        "build.py",
        "faults.py",
        "manifest.py",
        "targets.py",
    ],
    data = glob([
        "*.c",
        "**/*.h",
    ]),
    visibility = ["//tools:__pkg__"],
    deps = ["//python/prefold_core/formats"],
)
