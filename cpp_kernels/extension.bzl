"""Builds a Python extension module."""

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")

# On the targets, because a workspace that embeds prefold has its own .bazelrc. setup.py has the same flags.
COPTS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fvisibility=hidden", "-Wno-psabi"]

def python_extension(name, srcs, deps, visibility):
    """A py_library that offers the module `name`.

    Args:
      name: The module's name.
      srcs: C++ sources.
      deps: C++ libraries.
      visibility: Who may import it.
    """
    cc_binary(name = name + ".so", srcs = srcs, copts = COPTS, linkshared = True, deps = deps)
    py_library(name = name, data = [name + ".so"], imports = ["."], visibility = visibility)
