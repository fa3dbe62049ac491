import sys
from pathlib import Path

from tests.references.harness import TALLY

# The references that are not among prefold's own packages have an environment of their own.
sys.path += map(str, Path("../prefold_references/requirements.lock").resolve().parent.glob("venv/lib/*/site-packages"))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(", ".join(f"{count} {kind}" for kind, count in sorted(TALLY.items())))
