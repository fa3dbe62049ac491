filegroup(
    name = "examples",
    srcs = glob(
        ["**"],
        exclude = ["BUILD"],
    ),
    visibility = [
        "//tests:__subpackages__",
        "//tools:__pkg__",
    ],
)
