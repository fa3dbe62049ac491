"""What a run decided, as data, as one line, as a table, as JSON and as a page."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from prefold_passes.decisions import Tree

_VERSION = 1


def _readable(size: float) -> str:
    for unit in "B", "kB", "MB":
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


class Report(NamedTuple):
    trees: list[Tree]  # the folded ones first
    bytes_before: int | None  # that the module's constants store; None if no pass looked at them
    bytes_after: int | None
    rewrites: dict[str, int]  # for each pass that is not about trees, how many it made

    @property
    def folded(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.status == "folded"]

    @property
    def hoisted(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.status == "hoisted"]

    @property
    def kept(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.status == "kept"]

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "folded": len(self.folded),
            "hoisted": len(self.hoisted),
            "kept": len(self.kept),
            "reasons": dict(sorted(Counter(str(tree.reason) for tree in self.kept).items())),
            "bytes_folded": sum(tree.bytes_out for tree in self.folded),
            "steps_removed": sum(tree.steps for tree in self.folded),
            "bytes_before": self.bytes_before,
            "bytes_after": self.bytes_after,
            "rewrites": self.rewrites,
        }

    def to_json(self) -> str:
        import json

        trees = [{key: value for key, value in tree._asdict().items() if key != "drawing"} for tree in self.trees]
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
        # A name from the module must not steer the terminal.
        return "".join(f"{line if line.isprintable() else ascii(line)[1:-1]}\n" for line in lines)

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
        if checked := [tree.verified for tree in self.folded if tree.verified is not None]:
            parts.append(f"verified {sum(checked)} of {len(checked)}")
        return "; ".join(parts)


def merged(reports: Sequence[Report]) -> Report:
    def total(sizes: Sequence[int | None]) -> int | None:
        return None if None in sizes else sum(filter(None, sizes))

    trees = sorted((tree for report in reports for tree in report.trees), key=lambda tree: tree.status != "folded")
    before, after = total([r.bytes_before for r in reports]), total([r.bytes_after for r in reports])
    return Report(trees, before, after, dict(sum((Counter(r.rewrites) for r in reports), Counter[str]())))
