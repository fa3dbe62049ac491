load("@prefold//tools:fold.bzl", "prefold_module", "prefold_test")

prefold_module(
    name = "folded",
    src = "model.mlir",
    out = "folded.mlirbc",
    data = [
        "routines/scale.c",
        "routines/scale.h",
    ],
    export_parameters = "folded.safetensors",
    parameters = ["weights.safetensors"],
    policy = "policy.toml",
    report = "folded.html",
    routines = "routines/routines.toml",
)

prefold_test(
    name = "model_test",
    src = "model.mlir",
    data = glob(["routines/scale.*"]),
    parameters = ["weights.safetensors"],
    routines = "routines/routines.toml",
)
