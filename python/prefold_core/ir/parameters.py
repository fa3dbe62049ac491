"""A module's side of the weights that lie outside it."""

from enum import Enum, auto
from math import prod

from prefold_core.errors import PrefoldError
from prefold_core.ir.types import ValueType
from prefold_core.parameters.archive import Archive
from prefold_core.parameters.pack import Format
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Shape

ELIDED = b"__elided__"


class Form(Enum):
    """How a module names a parameter."""

    RESOURCE = auto()  # an undefined dense_resource
    EXTERN = auto()  # the name of a global with #ml_program.extern
    NAMED = auto()  # IREE's #flow.parameter.named


def key_of(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


class Parameters:
    def __init__(self, archive: Archive | None = None, pack: Format | None = None, scope: str | None = None) -> None:
        self.archive, self.pack = archive, pack
        self.scope = scope  # of the named parameters that the archive and the pack hold
        self.named: set[str] = set()  # keys that the module has asked for
        self.bound: dict[str, Shape] = {}  # those of them that the archive gave, as the module sees them
        self.results: dict[bytes, Form | None] = {}  # new blobs, each with the form of its source

    def is_taken(self, key: str) -> bool:
        return key in self.named or (self.archive is not None and key in self.archive.parameters)

    def bind(self, key: str, type: ValueType, place: str) -> Stored | None:
        """The key's elements, flat. None if nothing is mounted."""
        self.named.add(key)
        if self.archive is None:
            if self.pack:
                raise PrefoldError(place, f"the new pack would lack '{key}'; mount its archive with --parameters")
            return None
        parameter, shape = self.archive.parameters.get(key), type.static_shape or ()
        if parameter is None:
            import difflib

            close = "".join(
                f"; did you mean '{k}'?" for k in difflib.get_close_matches(key, self.archive.parameters, 1)
            )
            raise PrefoldError(place, f"there is no parameter '{key}' in {self.archive.files[0]}{close}")
        if not parameter.fits(type.element.name, shape, prod(shape) * type.element.dtype.itemsize):
            advice = f"; declare it as {parameter.data.nbytes} elements of i8" if parameter.is_packed else ""
            raise PrefoldError(
                place, f"the parameter '{key}' is {type} here, but {parameter} in {parameter.file}{advice}"
            )
        self.bound[key] = shape
        assert isinstance(parameter.data, Stored)
        return parameter.data.retyped(type.element.dtype)
