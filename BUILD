alias(
    name = "prefold",
    actual = "//python/prefold",
    visibility = ["//visibility:public"],
)

exports_files([
    "README.md",
    "bazelw",
    ".bazelversion",
    "pyproject.toml",
])
