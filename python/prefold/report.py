"""What a run decided, as data, as one line, as a table, as JSON and as a page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from prefold_passes.journal import TreeRecord

_VERSION = 1


def _readable(size: float) -> str:
    for unit in "B", "kB", "MB":
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def _counted(names: Iterable[object]) -> dict[str, int]:
    return dict(sorted(Counter(map(str, names)).items()))


def _printable(line: str) -> str:
    """A name from the module must not steer the terminal."""
    return line if line.isprintable() else ascii(line)[1:-1]


def _as_json(tree: TreeRecord) -> dict[str, Any]:
    left_out = ["drawing", "checked_by", "caveat"] if tree.verified is None else ["drawing"]
    return {key: value for key, value in tree._asdict().items() if key not in left_out}


class Report(NamedTuple):
    trees: list[TreeRecord]  # the folded ones first
    bytes_before: int | None  # that the module's constants store; None if no pass looked at them
    bytes_after: int | None
    rewrites: dict[str, int]  # for each pass that is not about trees, how many it made
    keys_bound: int | None = None  # how many of the archive's parameters the module has; None with no archive
    warnings: tuple[str, ...] = ()  # each reads `place: warning: cause`

    @property
    def folded(self) -> list[TreeRecord]:
        return [tree for tree in self.trees if tree.status == "folded"]

    @property
    def hoisted(self) -> list[TreeRecord]:
        return [tree for tree in self.trees if tree.status == "hoisted"]

    @property
    def kept(self) -> list[TreeRecord]:
        return [tree for tree in self.trees if tree.status == "kept"]

    @property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "folded": len(self.folded),
            "hoisted": len(self.hoisted),
            "kept": len(self.kept),
            "reasons": _counted(tree.reason for tree in self.kept),
            "bytes_folded": sum(tree.bytes_out for tree in self.folded),
            "steps_removed": sum(tree.steps for tree in self.folded),
            "bytes_before": self.bytes_before,
            "bytes_after": self.bytes_after,
            "rewrites": self.rewrites,
        }
        if self.keys_bound is not None:
            summary["keys_bound"] = self.keys_bound
        if self.warnings:
            summary["warnings"] = list(self.warnings)
        if checked := [tree for tree in self.folded if tree.verified is not None]:
            summary["checked_by"] = _counted(name for tree in checked if tree.verified for name in tree.checked_by)
            summary["without_reference"] = _counted(tree.caveat for tree in checked if tree.verified and tree.caveat)
            summary["unverified"] = _counted(tree.caveat for tree in checked if not tree.verified)
        return summary

    def to_json(self) -> str:
        import json

        trees = list(map(_as_json, self.trees))
        return json.dumps({"version": _VERSION, "summary": self.summary, "trees": trees}, indent=2) + "\n"

    def to_html(self, name: str = "module") -> str:
        """One page that needs nothing else. Trees are drawn if `fold` made the report, or it was asked for as HTML."""
        import json
        from pathlib import Path

        trees = [tree._asdict() | {"drawing": [box._asdict() for box in tree.drawing]} for tree in self.trees]
        data = json.dumps({"name": name, "summary": self.summary, "trees": trees}, separators=(",", ":"))
        page = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
        return page.replace("REPORT_DATA", data.replace("<", "\\u003c"))

    def to_table(self) -> str:
        """A line for each tree, and under each kept one what to change."""
        lines = [f"{'STATUS':8}{'REASON':12}{'IN':>9}{'OUT':>10}  LOCATION AND OPS"]
        for tree in self.trees:
            ops = ", ".join(tree.ops if len(tree.ops) <= 4 else (f"{len(tree.ops) - 3} ops", *tree.ops[-3:]))
            sizes = f"{_readable(tree.bytes_in):>9}{_readable(tree.bytes_out):>10}"
            lines.append(f"{tree.status:8}{tree.reason or '-':12}{sizes}  {tree.location}  {ops}")
            if tree.explanation:
                lines.append(f"{'':8}{tree.explanation}")
        return "".join(f"{_printable(line)}\n" for line in lines)

    def __str__(self) -> str:
        summary = self.summary
        reasons = ", ".join(f"{count} {reason}" for reason, count in summary["reasons"].items())
        trees = (
            f"folded {summary['folded']} tree{'s' * (summary['folded'] != 1)} ({_readable(summary['bytes_folded'])})"
        )
        trees += f", hoisted {summary['hoisted']}" * bool(summary["hoisted"])
        parts = [f"{trees}, kept {summary['kept']}{f' ({reasons})' if reasons else ''}"]
        if self.bytes_before is not None and self.bytes_after is not None:
            parts.append(f"constants {_readable(self.bytes_before)} -> {_readable(self.bytes_after)}")
        parts += (f"{name} rewrote {count}" for name, count in self.rewrites.items())
        if self.keys_bound == 0:
            parts.append("the archive binds no key of this module")
        if checked := [tree.verified for tree in self.folded if tree.verified is not None]:
            checkers = ", ".join(f"{count} by {name}" for name, count in summary["checked_by"].items())
            parts.append(f"verified {sum(checked)} of {len(checked)}{f' ({checkers})' if checkers else ''}")
            parts += (f"{count} without a reference: {why}" for why, count in summary["without_reference"].items())
            parts += (f"{count} unverified: {why}" for why, count in summary["unverified"].items())
        return _printable("; ".join(parts))


def merged(reports: Sequence[Report]) -> Report:
    def total(sizes: Sequence[int | None]) -> int | None:
        return None if None in sizes else sum(filter(None, sizes))

    trees = sorted((tree for report in reports for tree in report.trees), key=lambda tree: tree.status != "folded")
    before, after = total([r.bytes_before for r in reports]), total([r.bytes_after for r in reports])
    rewrites = dict(sum((Counter(r.rewrites) for r in reports), Counter[str]()))
    keys_bound = total([r.keys_bound for r in reports]) if reports else None
    return Report(trees, before, after, rewrites, keys_bound, tuple(each for r in reports for each in r.warnings))
