"""bazelw on a machine that has neither Bazel nor conda, against a release in a local folder."""

import hashlib
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASE = b'#!/bin/sh\nfor word; do echo "[$word]"; done\n'


@pytest.mark.parametrize("intact", [True, False])
def test_a_release_runs_only_if_its_checksum_holds(tmp_path, intact):
    version, tools = Path(".bazelversion").read_text().strip(), tmp_path / "bin"
    tools.mkdir()
    for tool in ["bash", "chmod", "curl", "cut", "dirname", "mkdir", "mv", "rm", "sed", "sha256sum", "tr", "uname"]:
        (tools / tool).symlink_to(shutil.which(tool))
    name = f"bazel-{version}-linux-{platform.machine().replace('aarch64', 'arm64')}"
    (tmp_path / version).mkdir()
    (tmp_path / version / name).write_bytes(RELEASE + b"#" * (not intact))
    (tmp_path / version / f"{name}.sha256").write_text(f"{hashlib.sha256(RELEASE).hexdigest()}  {name}\n")

    environment = {"PATH": str(tools), "HOME": str(tmp_path), "BAZELISK_BASE_URL": tmp_path.as_uri()}
    done = subprocess.run(["./bazelw", "run", "two words"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == ((0, "[run]\n[two words]\n") if intact else (1, ""))
    assert intact or "could not get Bazel" in done.stderr
