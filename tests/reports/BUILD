load("//tests:pytest.bzl", "pytest_file")

pytest_file(name = "terminal_test")

# Needs Chromium: ./bazelw test //tests/reports:browser_test --test_env=PATH
pytest_file(
    name = "browser_test",
    tags = [
        "local",
        "manual",
    ],
)
