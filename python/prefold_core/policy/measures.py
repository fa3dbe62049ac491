"""All that the policy may know about a value."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from prefold_core.analysis.graph import Value


class Holes(Enum):
    """Which elements are sure to come from a `tensor.empty`."""

    NONE = auto()
    SOME = auto()
    ALL = auto()


class Measure(NamedTuple):
    bytes: int  # of all its elements
    stored_bytes: int  # as a constant: one element for a splat, nothing for a value that has no data
    repeats: bool  # it holds several copies of its sources' elements
    stored_elements: int = 0
    input_bytes: int = 0  # of its tree's sources
    holes: Holes = Holes.NONE


Measures = Mapping[Value, Measure]
