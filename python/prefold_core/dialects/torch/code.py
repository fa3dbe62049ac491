"""The text in the core language that a definition writes, and its way to refuse a case."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

from prefold_core.ir.bindings import Operation, Value, bindings_of


class Objection(Exception):
    """The case is not admitted. The argument follows the op's name: "with a negative step"."""


class Code:
    """The ops that will take one op's place."""

    def __init__(self, op: Operation, declared: str) -> None:
        self.ir, self.declared = bindings_of(op).ir, declared  # the element type of the op's first result
        self.lines: list[str] = []
        self.inputs: dict[Value, str] = {}  # the values from outside, with their names in the text
        self.needs_compiling = False
        self.names = (f"%v{number}" for number in count())


_CURRENT: ContextVar[Code] = ContextVar("code")


@contextmanager
def writing(code: Code) -> Iterator[Code]:
    token = _CURRENT.set(code)
    try:
        yield code
    finally:
        _CURRENT.reset(token)


def current() -> Code:
    return _CURRENT.get()


def fresh_name() -> str:
    return next(current().names)


def write(line: str) -> None:
    current().lines.append(line)


def emit(op: str) -> str:
    """Write an op that has one result, and return the result's name."""
    name = fresh_name()
    write(f"{name} = {op}")
    return name


@contextmanager
def region() -> Iterator[list[str]]:
    """Collect what is written in the block apart from the rest."""
    code = current()
    outer, code.lines = code.lines, []
    yield code.lines
    code.lines = outer
