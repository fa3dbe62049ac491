"""The thresholds that the rules use."""

from typing import NamedTuple


class Policy(NamedTuple):
    # Inline results cost later passes nothing to read, and are too small to matter to a file's size.
    small_bytes: int = 256
    # One tree may store this much more than it frees: enough for padding and tables, too little for a second weight.
    tree_growth_bytes: int = 1 << 20
    # All trees together may add this many bytes, or this share of the module's constants if that is more.
    module_growth_bytes: int = 1 << 20
    module_growth_share: float = 0.01
    # Seconds of work for a small input, and a fixed multiple of the time to read a large one.
    work_steps: int = 1 << 33
    work_steps_per_byte: int = 1024
    # Whether to keep trees that only repeat values, or that store more than they free.
    size_rules: bool = True

    def most_steps(self, input_bytes: int) -> int:
        return self.work_steps + self.work_steps_per_byte * input_bytes


PRESETS = {"default": Policy(), "all": Policy(size_rules=False)}
