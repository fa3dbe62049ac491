"""All that the policy may know about a result."""

from collections.abc import Mapping
from enum import IntEnum, auto
from math import prod
from typing import NamedTuple

from prefold_core.analysis.graph import Result
from prefold_core.tensors.tensor import Shape


class Texture(IntEnum):
    """What a result's structure says about its elements."""

    PLAIN = auto()
    SPLAT = auto()  # it has one value
    REPEATING = auto()  # it holds several copies of its sources' elements, or counts
    HOLED = auto()  # some are sure to come from a `tensor.empty`
    EMPTY = auto()  # all are
    UNKNOWN = auto()  # not even its shape is known


class Motion(IntEnum):
    """How an op moves its operand's elements."""

    NONE = auto()  # it makes a size, a scalar or an empty tensor
    VIEW = auto()  # a slice or a reshape
    PERMUTE = auto()
    REPEAT = auto()
    OTHER = auto()


class DataPath(NamedTuple):
    """The data that flows into a result."""

    bits: int = 0  # of its narrowest type; 0 if it has no data but predicates and splats
    extent: int = 0  # how many distinct elements it has
    is_field: bool = False  # some of its bits were picked out of wider elements
    is_permuted: bool = False  # the result is a permutation, or a view of one


class Measure:
    """Equal measures are one object, which makes them quick keys."""

    __slots__ = ("bytes", "item_bytes", "motion", "path", "shape", "stored_bytes", "stored_elements", "texture")

    def __init__(self, shape: Shape, item_bytes: int, texture: Texture, motion: Motion, path: DataPath) -> None:
        self.shape, self.item_bytes, self.texture, self.path = shape, item_bytes, texture, path
        self.motion = motion  # of its last op
        size = 0 if texture is Texture.UNKNOWN else prod(shape)
        self.bytes = size * item_bytes
        # As a constant, a splat has one element, and a result with no data has none.
        self.stored_elements = {Texture.SPLAT: 1, Texture.EMPTY: 0}.get(texture, size)
        self.stored_bytes = self.stored_elements * item_bytes


Measures = Mapping[Result, Measure]
