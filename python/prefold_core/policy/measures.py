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


class Motion(Enum):
    """How an op moves its operand's elements."""

    NONE = auto()  # it makes a size, a scalar or an empty tensor
    VIEW = auto()  # a slice or a reshape
    PERMUTE = auto()
    REPEAT = auto()
    OTHER = auto()


class Measure(NamedTuple):
    bytes: int  # of all its elements
    stored_bytes: int  # as a constant: one element for a splat, nothing for a value that has no data
    repeats: bool  # it holds several copies of its sources' elements
    stored_elements: int = 0
    input_bytes: int = 0  # of its tree's sources
    holes: Holes = Holes.NONE
    motion: Motion = Motion.OTHER  # of its last op
    permuted: bool = False  # it is a permutation, or a view of one
    narrowest_bits: int = 0  # of the full-size values on its data path; 0 if it has none
    is_unpacked: bool = False  # its elements are fields of wider ones


Measures = Mapping[Value, Measure]
