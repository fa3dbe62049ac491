load("@rules_python//python:defs.bzl", "py_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["run_pytest.py"])

py_library(
    name = "support",
    testonly = True,
    srcs = glob(
        ["*.py"],
        exclude = ["run_pytest.py"],
    ),
    deps = ["//python/prefold"],
)

# buildifier: disable=native-sh-binary
sh_binary(
    name = "with_sanitizers",
    srcs = ["with_sanitizers.sh"],
)
