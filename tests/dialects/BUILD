load("//tests:pytest.bzl", "pytest_file", "pytest_files")

pytest_files(
    name = "dialects",
    data = ["//examples"],
    exclude = ["torch_eager_test.py"],
)

# Needs torch: ./bazelw test //tests/dialects:torch_eager_test --test_env=PREFOLD_PEERS=PYTHON
pytest_file(
    name = "torch_eager_test",
    size = "large",
    data = [
        "eager_cases.py",
        "eager_cases.toml",
    ],
    tags = ["manual"],
)
