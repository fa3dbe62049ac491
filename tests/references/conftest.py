from tests.references.harness import TALLY


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(", ".join(f"{count} {kind}" for kind, count in sorted(TALLY.items())))
