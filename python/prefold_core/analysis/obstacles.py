"""The constant work that prefold cannot even plan, which the report must still name."""

import re
from collections import Counter
from collections.abc import Container, Hashable, Mapping
from typing import NamedTuple

from prefold_bridge import address_of
from prefold_core.analysis.constant_reader import ConstantReader
from prefold_core.analysis.constants import Unread
from prefold_core.analysis.graph import Obstacle, Result
from prefold_core.analysis.inspector import Inspector
from prefold_core.dialects import core
from prefold_core.dialects.registry import dialect_of, is_built_in, shown_name
from prefold_core.errors import BEFORE_EXPORT, Refusal, unsupported
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.versions import optional_attribute
from prefold_core.ir.walking import ScannedOp, captured_by

# Only the report relies on this guess at the ops whose results change from run to run: what follows is not constant.
_MAY_VARY = re.compile(
    r"rand|rng|bernoulli|dropout|multinomial|normal(_|\b)|uniform\b|empty|infeed|recv|all_|collective|replica|partition"
    r"|call\b|alloc|load",
    re.IGNORECASE,
)
_BUFFER_VIEWS = core.words("cast collapse_shape expand_shape reinterpret_cast subview transpose", "memref.")
_SIZE_TYPES = core.words("!shape.shape !shape.size !torch.int !torch.bool")
_BEFORE_BUFFERS = "Run prefold before bufferization."


class Cause(NamedTuple):
    """Why an op cannot be planned, and what to do about it."""

    cause: str
    advice: str = BEFORE_EXPORT


def why_impure(op: Operation) -> Cause:
    name, prefix, dialect = shown_name(op), op.name.partition(".")[0], dialect_of(op.name)
    if prefix in ("bufferization", "memref"):
        return Cause(f"'{name}' works on buffers", _BEFORE_BUFFERS)
    if op.name == "stablehlo.custom_call":
        return Cause("it calls outside code", "To run that now, declare it in a manifest, and pass that to --routines.")
    if dialect is None and prefix not in core.DIALECTS:
        advice = "Run prefold after that is lowered, or register the dialect's lowering."
        return Cause(f"'{name}' is of the dialect '{prefix}', which it does not know", advice)
    if _MAY_VARY.search(name):
        return Cause(f"'{name}' is random or has effects", "It has to run each time.")
    if dialect and not is_built_in(prefix):
        return Cause(f"its dialect does not fold '{name}'", "If it is pure, add it to the dialect's folds.")
    return Cause(f"'{name}' is not among the ops that are admitted", "Run prefold again once it is lowered to linalg.")


class Obstacles:
    """Collects the ops that the finder could not take, though all that they use is constant."""

    def __init__(
        self, inspector: Inspector, reader: ConstantReader, results: Mapping[int, Result], modifiers: Container[int]
    ) -> None:
        """Values are given by their addresses."""
        self._inspector, self._reader, self._results, self._modifiers = inspector, reader, results, modifiers
        self._blocked: dict[int, Obstacle | Unread] = {}
        self._buffers: list[Value] = []  # those of them that are memrefs
        self._uses: Counter[int] = Counter()
        self._found: list[Obstacle] = []
        self.unread_bytes: dict[Hashable, int] = {}

    def add(self, scanned: ScannedOp, refusal: Refusal | None) -> None:
        """Consider an op. Without a refusal of its own, it counts only if it is a constant, or follows an obstacle."""
        address, _, _, inputs, _, _ = scanned
        if inputs and not refusal and not any(value in self._blocked for value in inputs):
            return
        op = self._inspector.op(address)
        if isinstance(unread := self._reader.read(op), Unread):
            self.unread_bytes[unread.storage] = unread.bytes
            self._block(op, unread)
            return
        operands = list(op.operands)
        read = operands[: core.first_init(op.name, len(operands), len(op.results))] + captured_by(op)
        if all(map(self._is_constant, read)) and (refusal or self._blocked.keys() & map(address_of, read)):
            self._record(op, read, refusal)

    def all(self) -> list[Obstacle]:
        """The obstacles, in order. Those whose results only other obstacles use are not roots."""
        self._add_buffer_readers()
        return [each._replace(is_root=self._is_root(each.op)) for each in self._found]

    def _is_constant(self, value: Value) -> bool:
        address = address_of(value)
        return address in self._results or address in self._modifiers or address in self._blocked

    def _block(self, op: Operation, cause: Obstacle | Unread) -> None:
        self._blocked.update(dict.fromkeys(map(address_of, op.results), cause))
        self._buffers += filter(_is_buffer, op.results)

    def _record(self, op: Operation, read: list[Value], refusal: Refusal | None) -> None:
        addresses = dict.fromkeys(map(address_of, read))
        sources = [self._blocked[value] for value in addresses if value in self._blocked]
        inputs = [result for result in map(self._results.get, addresses) if result and result.node.name != core.EMPTY]
        if not self._is_work(op, read):
            if sources:  # it may make the sizes of other constant work
                self._block(op, sources[0])
            return
        refusal = sources[0].refusal if sources else refusal
        assert refusal
        earlier = [source.position for source in sources if isinstance(source, Obstacle)]
        unread = [source for source in sources if isinstance(source, Unread)]
        self._found.append(obstacle := Obstacle(op, len(self._found), inputs, unread, earlier, refusal))
        self._uses.update(map(address_of, read))
        gives_buffers = any(_is_buffer(value) for value in op.results) and op.name not in _BUFFER_VIEWS
        if not (gives_buffers or _MAY_VARY.search(shown_name(op))):
            self._block(op, obstacle)

    def _is_work(self, op: Operation, read: list[Value]) -> bool:
        """Whether the op computes data, as opposed to making a size, a handle or a buffer from a few numbers."""
        if op.name.startswith("memref.alloc") or not len(op.results):
            return _writes_buffers(op)
        if all(self._is_size(value, op) for value in (*read, *op.results)):
            return False
        gives_data = any(self._inspector.types.read(value.type) or _is_shaped(value) for value in op.results)
        return gives_data or bool(dialect_of(op.name)) or any(map(_is_shaped, read))

    def _is_size(self, value: Value, op: Operation) -> bool:
        """The built-in dialects have numbers of their own, and convert them to plain integers."""
        type, is_known = self._inspector.types.read(value.type), is_built_in(op.name.partition(".")[0])
        if type is None:
            return _kind(value) in _SIZE_TYPES
        return type.element.name == "index" or (is_known and type.kind == "scalar" and not type.element.is_float)

    def _is_root(self, op: Operation) -> bool:
        counts = [(sum(1 for _ in result.uses), self._uses[address_of(result)]) for result in op.results]
        return not any(inside for _, inside in counts) or any(uses > inside for uses, inside in counts)

    def _add_buffer_readers(self) -> None:
        """An op on buffers has no results, so the finder passes it by."""
        users = (use.owner.operation for value in self._buffers for use in value.uses)
        for op in dict.fromkeys(users):
            if not _writes_buffers(op):
                continue
            sizes = optional_attribute(op, "operandSegmentSizes")
            read = list(op.operands)[: sizes[0] if sizes is not None else -1] + captured_by(op)
            if all(map(self._is_constant, read)) and self._blocked.keys() & map(address_of, read):
                self._record(op, read, unsupported(f"'{op.name}' works on buffers", _BEFORE_BUFFERS).refusal)


def _writes_buffers(op: Operation) -> bool:
    return not len(op.results) and bool(op.name.startswith("linalg.") or op.name == "memref.copy")


def _kind(value: Value) -> str:
    try:
        return str(value.type).partition("<")[0]
    except (RuntimeError, UnicodeDecodeError):
        return ""


def _is_buffer(value: Value) -> bool:
    return _kind(value) == "memref"


def _is_shaped(value: Value) -> bool:
    """A function's type starts with a bracket."""
    return ("tensor" in _kind(value) and not _kind(value).startswith("(")) or _is_buffer(value)
