import os
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def tools(tmp_path_factory):
    """A cache of our own, which starts with the runners that Bazel built, and Bazel's qemu."""
    cache = tmp_path_factory.mktemp("cache")
    for path in Path("tools").glob("*_runner.tar"):
        with tarfile.open(path) as archive:
            archive.extractall(cache, filter="data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFOLD_CACHE", str(cache))
        patch.setenv("PATH", str(Path("../prefold_qemu").resolve()), prepend=os.pathsep)
        yield
