load("//tools:fold.bzl", "prefold_module", "prefold_test")

filegroup(
    name = "examples",
    srcs = glob(
        ["**"],
        exclude = [
            "BUILD",
            "*_project/**",
        ],
    ),
    visibility = [
        "//tests:__subpackages__",
        "//tools:__pkg__",
    ],
)

[
    prefold_test(
        name = module.removesuffix(".mlir") + "_test",
        src = module,
    )
    for module in glob(["*.mlir"])
]

prefold_module(
    name = "packed",
    src = "hvx_packer/model.mlir",
    out = "packed.mlirbc",
    data = ["hvx_packer/pack.c"],
    routines = "hvx_packer/routines.toml",
    run_on = "both",
    targets = ["hexagon"],
)
