"""What a run decided, as data, as JSON and as one line."""

from collections import Counter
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
    trees: list[Tree]  # the folded ones, then the kept ones
    bytes_before: int  # that the module's constants store
    bytes_after: int

    @property
    def folded(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.status == "folded"]

    @property
    def kept(self) -> list[Tree]:
        return [tree for tree in self.trees if tree.status == "kept"]

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "folded": len(self.folded),
            "kept": len(self.kept),
            "reasons": dict(sorted(Counter(str(tree.reason) for tree in self.kept).items())),
            "bytes_folded": sum(tree.bytes_out for tree in self.folded),
            "bytes_before": self.bytes_before,
            "bytes_after": self.bytes_after,
        }

    def to_json(self) -> str:
        import json

        trees = [tree._asdict() for tree in self.trees]
        return json.dumps({"version": _VERSION, "summary": self.summary, "trees": trees}, indent=2) + "\n"

    def __str__(self) -> str:
        summary = self.summary
        reasons = ", ".join(f"{count} {reason}" for reason, count in summary["reasons"].items())
        checked = [tree.verified for tree in self.folded if tree.verified is not None]
        verified = f"; verified {sum(checked)} of {len(checked)}" if checked else ""
        return (
            f"folded {summary['folded']} tree{'s' * (summary['folded'] != 1)} ({_readable(summary['bytes_folded'])}), "
            f"kept {summary['kept']}{f' ({reasons})' if reasons else ''}; "
            f"constants {_readable(self.bytes_before)} -> {_readable(self.bytes_after)}{verified}"
        )
