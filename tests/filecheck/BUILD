load("//tools:fold.bzl", "prefold_test")

[
    prefold_test(
        name = module.removesuffix(".mlir") + "_test",
        src = module,
        flags = ["--split-input-file"],
    )
    for module in glob(["*.mlir"])
]
