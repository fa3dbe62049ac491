"""The kinds of data that a constant op or a global can hold."""

from collections.abc import Hashable
from typing import NamedTuple

from prefold_core.errors import Refusal
from prefold_core.ir.parameters import Form
from prefold_core.tensors.tensor import Tensor


class Inline(NamedTuple):
    """Elements that lie in the op."""

    data: Tensor  # with one element for a splat


class Resource(NamedTuple):
    """Elements that lie in a blob of the module."""

    data: Tensor
    name: bytes
    alignment: int
    source_form: Form | None  # if this run folded it from a parameter


class External(NamedTuple):
    """A parameter."""

    data: Tensor | None  # None unless its archive is mounted
    name: bytes
    form: Form


class Elided(NamedTuple):
    """A resource that was left out when the module was printed."""

    name: bytes
    data: None = None


class Late(NamedTuple):
    """A global that an initializer sets."""

    data: Tensor  # which cannot be read


Constant = Inline | Resource | External | Elided | Late


class Unread(NamedTuple):
    """A constant whose elements prefold cannot read."""

    storage: Hashable  # the same for constants that share their data
    bytes: int
    refusal: Refusal  # for the work on it


def name_of(constant: Constant) -> bytes | None:
    """The name of its resource, or its parameter's key."""
    return constant.name if isinstance(constant, Resource | External | Elided) else None
