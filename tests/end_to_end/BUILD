load("//tests:pytest.bzl", "pytest_files")

pytest_files(name = "end_to_end")
