"""Takes the inline blobs out of a program's resources, and gives the writers what goes in the place of their names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from math import prod
from typing import NamedTuple

from prefold_core.formats.booleans import boolean_list
from prefold_core.formats.bytecode import Container, Replacement
from prefold_core.formats.equal_data import EqualData
from prefold_core.formats.inline_bytecode import as_inline
from prefold_core.formats.inline_elements import LowBits, PackedBooleans, with_fresh_digits
from prefold_core.formats.resources import BUILTIN, INLINE_STEM
from prefold_core.formats.strings import shown
from prefold_core.formats.text_writer import Text
from prefold_core.ir.bindings import Attribute, Operation
from prefold_core.ir.declarations import as_container, declared_blobs
from prefold_core.ir.inline_data import can_stream, holders, resources_named, write_inline
from prefold_core.ir.inline_encoding import inline_encoding
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import all_ops, attribute_of, attributes_of
from prefold_core.tensors import layout
from prefold_core.tensors.probe import only_element
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Shape, Tensor
from prefold_core.tensors.workspace import Workspace

_Place = tuple[Operation, str]  # an op and the name of one of its attributes


class _Constant(NamedTuple):
    """What a writer streams in the place of one name."""

    elements: Tensor
    type: ValueType | None = None  # None inside the properties of an unknown op, where the bytes are as they were read
    places: tuple[_Place, ...] = ()

    @property
    def is_boolean(self) -> bool:
        return self.type is not None and self.type.element.bits == 1

    @property
    def shape(self) -> Shape:
        return (self.type and self.type.static_shape) or ()


def _is_private(name: bytes) -> bool:
    return name.startswith(INLINE_STEM)


class InlineConstants:
    """A program's inline blobs. Making this leaves it none: MLIR gets the small ones and the splats."""

    def __init__(self, program: Program, workspace: Workspace) -> None:
        self._program, self._bindings, self._workspace = program, program.bindings, workspace
        self._root, self._types = program.module.operation, TypeReader(program.bindings)
        self._blobs = program.resources.inline_blobs()
        named = self._blobs.keys() & declared_blobs(as_container(self._bindings, self._root))
        self._constants = {name: _Constant(self._blobs[name].data) for name in named if _is_private(name)}
        for attribute, places in self._places(named).items():
            self._settle(attribute, places)
        self._take_blobs(named)

    def as_text(self, name: bytes) -> Text | None:
        """The attribute without its type, or None if the name is that of a resource."""
        if (constant := self._constants.get(name)) is None:
            return None
        if constant.is_boolean:
            return [b"dense<", self._boolean_list(constant), b">"]
        return [b'dense<"0x', with_fresh_digits(constant.elements), b'">']

    def as_bytecode(self, container: Container) -> tuple[Set[bytes], list[Replacement]]:
        """The names that leave the container, and the entries that change."""
        encoding, data = inline_encoding(self._bindings), {}
        for name in self._constants.keys() & declared_blobs(container):
            constant = self._constants[name]
            is_packed = constant.is_boolean and encoding.packs_booleans
            data[name] = PackedBooleans(self._workspace.store(constant.elements)) if is_packed else constant.elements
        return data.keys(), list(as_inline(container, data, encoding))

    def merge_equal(self) -> None:
        """Gives equal constants one attribute, which bytecode then stores once."""
        equal = EqualData()
        for name, (elements, type, places) in self._constants.items():
            if not places:
                continue
            flat = layout.reshape(elements, (elements.size,))
            self._workspace.prepare(flat)
            if (first := equal.first_name(name, type, flat)) != name:
                _set(places, attribute_of(*self._constants[first].places[0]))

    def _boolean_list(self, constant: _Constant) -> Iterator[bytes]:
        yield from boolean_list(self._workspace.store(constant.elements), constant.shape)

    def _places(self, named: Set[bytes]) -> dict[Attribute, list[_Place]]:
        """Where the attributes with these names are. Looking at every op is slow, and seldom needed."""
        places = self._places_among(holders(self._bindings, self._root), named)
        if all(map(_is_private, named)) and set(map(self._program.resource_name, places)) == named:
            return places
        return self._places_among(((op, key) for op in all_ops(self._root) for key in attributes_of(op)), named)

    def _places_among(self, candidates: Iterable[_Place], named: Set[bytes]) -> dict[Attribute, list[_Place]]:
        places = defaultdict(list)
        for place in candidates:
            if self._program.resource_name(attribute := attribute_of(*place)) in named:
                places[attribute].append(place)
        return places

    def _settle(self, attribute: Attribute, places: list[_Place]) -> None:
        """Notes the attribute for streaming, or gives its ops real elements if MLIR would not print them as hex."""
        name, type = self._program.resource_name(attribute) or b"", self._types.read(attribute.type)
        if type is None or (elements := self._elements(self._blobs[name].data, type)) is None:
            return
        splat = only_element(elements) if elements.size else None
        if splat is not None or not can_stream(self._bindings, type.element, elements.size):
            bits = self._workspace.array(elements) if splat is None else splat
            for op, key in places:
                write_inline(self._bindings, op, key, attribute.type, type.element, bits)
            return
        if not _is_private(name) or self._constants[name].places:
            # A resource may have several types, and uses that cannot be inline.
            name = b"%s.out%d" % (INLINE_STEM, len(self._constants))
            _set(places, self._bindings.ir.Attribute.parse(f"dense_resource<{name.decode()}> : {attribute.type}"))
        self._constants[name] = _Constant(elements, type, tuple(places))

    def _elements(self, data: Tensor, type: ValueType) -> Tensor | None:
        """The data as elements of the type, or None if its length does not fit."""
        element = type.element
        if type.static_shape is None or data.nbytes != prod(type.static_shape) * element.dtype.itemsize:
            return None
        self._workspace.prepare(data)
        data = data.retyped(element.dtype) if isinstance(data, Stored) else data
        return LowBits(data, element.bits) if element.bits < 8 and not element.is_complex else data

    def _take_blobs(self, named: Set[bytes]) -> None:
        """A resource that was to be inline stays if something still names it, or if nothing ever did."""
        entries = self._program.resources.groups[BUILTIN]
        resources = {name for name in self._blobs if not _is_private(name)}
        left = resources & set().union(*resources_named(self._bindings, self._root)) if resources else set()
        for name, blob in self._blobs.items():
            if name in left or (name in resources and name not in named):
                entries[name] = blob._replace(is_inline=False)
            else:
                del entries[name]
        if left:
            cause = "is packed, has a type that cannot be inline, or lies inside another attribute"
            self._program.warn(f"resource {shown(min(left))} stays a resource, since it {cause}")


def _set(places: Iterable[_Place], attribute: Attribute) -> None:
    for op, key in places:
        op.attributes[key] = attribute
