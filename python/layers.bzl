"""The order of the Python packages. Each is visible only to those after it, so imports cannot point back."""

load("@rules_python//python:defs.bzl", "py_library")

_LAYERS = [
    "python/prefold_core",
    "python/prefold_core/tensors",
    "python/prefold_core/formats",
    "python/prefold_core/ir",
    "python/prefold_core/dialects",
    "python/prefold_core/analysis",
    "python/prefold_core/policy",
    "python/prefold_core/evaluate",
    "python/prefold_core/rewrite",
    "passes/prefold_passes",
    "python/prefold",
]

def layer(name, **kwargs):
    """The library of all Python files in a package.

    Args:
      name: The package's name.
      **kwargs: For py_library.
    """
    later = _LAYERS[_LAYERS.index(native.package_name()) + 1:]
    py_library(
        name = name,
        srcs = native.glob(["*.py"]),
        visibility = ["//%s:__pkg__" % package for package in later] + ["//tests:__subpackages__"] if later else ["//visibility:public"],
        **kwargs
    )
