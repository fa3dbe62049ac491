"""Runs each pytest file as a Bazel test."""

load("@rules_python//python:defs.bzl", "py_test")

def pytest_files(name, deps = [], data = [], exclude = []):
    """One test for each `*_test.py` in the package, and a suite of them.

    Args:
      name: The suite's name.
      deps: Libraries besides //tests/support.
      data: Files that the tests read.
      exclude: Files that have rules of their own.
    """
    files = native.glob(["*_test.py"], exclude = exclude)
    for file in files:
        pytest_file(name = file.removesuffix(".py"), deps = deps, data = data)
    native.test_suite(name = name, tests = [file.removesuffix(".py") for file in files])

def pytest_file(name, deps = [], data = [], **kwargs):
    """The test in `name`.py.

    Args:
      name: The file's stem.
      deps: Libraries besides //tests/support.
      data: Files that the test reads.
      **kwargs: For py_test.
    """
    py_test(
        name = name,
        srcs = [name + ".py", "//tests/support:run_pytest.py"],
        main = "//tests/support:run_pytest.py",
        args = ["$(rootpath %s.py)" % name],
        data = data + ["//:pyproject.toml"],
        legacy_create_init = False,
        deps = deps + ["//tests/support"],
        **kwargs
    )
