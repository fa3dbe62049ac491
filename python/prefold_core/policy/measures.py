"""All that the policy may know about a value."""

from collections.abc import Mapping
from typing import NamedTuple

from prefold_core.analysis.graph import Value


class Measure(NamedTuple):
    bytes: int  # of all its elements
    stored_bytes: int  # as a constant: one element for a splat, nothing for a value that has no data
    repeats: bool  # it holds several copies of its sources' elements


Measures = Mapping[Value, Measure]
