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
