"""The order of the Python packages. Each is visible only to those after it, so imports cannot point back."""

load("@prefold_python//:interpreter.bzl", "CACHE_TAG", "PYTHON")
load("@rules_python//python:defs.bzl", "py_library")

_LAYERS = [
    "python/prefold_core",
    "python/prefold_core/workers",
    "python/prefold_core/tensors",
    "python/prefold_core/formats",
    "python/prefold_core/parameters",
    "python/prefold_core/cluster",
    "python/prefold_core/ir",
    "python/prefold_core/dialects",
    "python/prefold_core/analysis",
    "python/prefold_core/sizes",
    "python/prefold_core/numerics",
    "python/prefold_core/lowering",
    "python/prefold_core/compiled",
    "python/prefold_core/evaluate",
    "python/prefold_core/planning",
    "python/prefold_core/references",
    "python/prefold_core/verification",
    "python/prefold_core/policy",
    "python/prefold_core/rewrite",
    "python/prefold_core/transforms",
    "python/prefold_runners",
    "passes/prefold_passes",
    "python/prefold",
]

_COMPILE = """
import py_compile as c, sys
for source, output in zip(sys.argv[1::2], sys.argv[2::2]):
    c.compile(source, output, doraise=True, invalidation_mode=c.PycInvalidationMode.CHECKED_HASH)
"""

def _precompiled(ctx):
    sources = ctx.files.srcs
    outputs = [ctx.actions.declare_file("__pycache__/%s.%s.pyc" % (f.basename[:-3], CACHE_TAG), sibling = f) for f in sources]
    pairs = [file.path for pair in zip(sources, outputs) for file in pair]
    ctx.actions.run(executable = PYTHON, arguments = ["-c", _COMPILE] + pairs, inputs = sources, outputs = outputs)
    return [DefaultInfo(files = depset(outputs))]

# Python cannot cache bytecode in a sandbox, and compiling on every run is a fifth of a small fold.
precompiled = rule(implementation = _precompiled, attrs = {"srcs": attr.label_list(allow_files = [".py"])})

def layer(name, data = [], **kwargs):
    """The library of all Python files in a package.

    Args:
      name: The package's name.
      data: Other files that it needs.
      **kwargs: For py_library.
    """
    later = _LAYERS[_LAYERS.index(native.package_name()) + 1:]
    sources = native.glob(["**/*.py"])
    precompiled(name = name + "_bytecode", srcs = sources)
    py_library(
        name = name,
        srcs = sources,
        data = data + [name + "_bytecode"],
        visibility = ["//%s:__pkg__" % package for package in later] + ["//tests:__subpackages__"] if later else ["//visibility:public"],
        **kwargs
    )
