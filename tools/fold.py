"""The `prefold` command, as a Bazel target."""

from prefold.cli import main

main()
