"""The manual's examples do what it says."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import prefold
from tests.support.folding import run


def blocks(language):
    pages = sorted(Path("docs").glob("*.md"))
    found = [text for page in pages for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]
    assert found
    return found


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: f"{len(code)} characters")
def test_python(code, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(Path("examples").absolute())
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_console():
    for transcript in blocks("console"):
        command, _, expected = transcript.removeprefix("$ ").partition("\n")
        done = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True, text=True, check=True)
        assert done.stdout + done.stderr == expected


def test_policy_files_load_and_state_the_defaults(tmp_path):
    for text in blocks("toml"):
        (tmp_path / "policy.toml").write_text(text)
        assert prefold.fold_file("examples/linear.mlir", policy=tmp_path / "policy.toml", dry_run=True).folded
    stated = tomllib.loads(blocks("toml")[0])
    assert stated.pop("preset") == "default"
    assert prefold.Policy(**stated) == prefold.Policy()


def test_modules_match_their_patterns(tmp_path):
    for text in blocks("mlir"):
        if "// CHECK" in text:
            (module := tmp_path / "in.mlir").write_text(text)
            subprocess.run([sys.executable, "-m", "filecheck", module], input=run(module).stdout, check=True)


def test_every_option_is_described():
    options = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", run("--help").stdout.decode().partition("examples:")[0]))
    assert {option for option in options if f"`{option}" not in Path("docs/usage.md").read_text()} == set()


def test_links_between_pages_lead_somewhere():
    for page in Path("README.md"), *Path("docs").glob("*.md"):
        for name, anchor in re.findall(r"\]\((?=[\w/-]+\.md|#)([\w/.-]*)#?([\w-]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (name or page.name)).read_text(), re.MULTILINE)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)], (
                page,
                name,
            )
