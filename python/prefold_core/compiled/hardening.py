"""Rewrites a module so that compiled code computes what the interpreter would, and fails where it would."""

from collections.abc import Sequence
from functools import partial, reduce

from prefold_core.compiled.complex_code import complex_template
from prefold_core.compiled.float_code import float_template
from prefold_core.compiled.integer_code import integer_template, is_plain
from prefold_core.compiled.scalar_code import DECLARATIONS, PREFIX, Code, Helper, Library, Template, Term, lanes_of
from prefold_core.dialects import core
from prefold_core.dialects.core import words
from prefold_core.dialects.rewriting import create
from prefold_core.errors import Unfoldable, failed_assert, undefined, unsupported
from prefold_core.ir.bindings import Bindings, Module, Operation, Value
from prefold_core.ir.steps import Step, StepReader
from prefold_core.ir.types import Element, TypeReader, ValueType
from prefold_core.ir.walking import all_ops, ops_inside, parent_of
from prefold_core.lowering import scratch

ENTRY = "prefold_entry"
_SCALAR_DIALECTS = ("arith.", "math.", "complex.", "vector.fma", "vector.reduction")
_MOVES = words("constant select bitcast", "arith.") | words("bitcast constant create re im", "complex.")
_REDUCTIONS = {"add": "addf", "mul": "mulf"}


def _template(step: Step, operands: Sequence[Element]) -> Template | None:
    if step.name in _MOVES or is_plain(step):
        return None
    template = integer_template(step) or float_template(step) or complex_template(step)
    if template is None:
        raise unsupported(f"no engine computes '{step.name}'")
    return template


class Hardener:
    def __init__(self, bindings: Bindings, module: Module, strict: bool) -> None:
        """Unless `strict`, poison is let through, for a caller that knows it to be discarded later."""
        self._bindings, self._ir, self._module, self._strict = bindings, bindings.ir, module, strict
        self.types = TypeReader(bindings)
        self._steps = StepReader(bindings, self.types)
        self.library = Library(_template)

    def user_ops(self) -> list[Operation]:
        functions = (op for op in ops_inside(self._module.operation) if op.name == "func.func")
        return [
            op
            for function in functions
            if not function.attributes["sym_name"].value.startswith(PREFIX)
            for op in all_ops(function)
        ]

    def step(self, op: Operation) -> Step:
        return self._steps.read(op).step

    def call(self, before: Operation, helper: Helper, operands: Sequence[Value]) -> list[Value]:
        """The results, and then whether they are poison."""
        with self._ir.InsertionPoint(before):
            return list(create(before, core.CALL, [*helper.results, "i1"], operands, callee=f"@{helper.symbol}"))

    def check(self, before: Operation, key: object, operands: Sequence[Value], write: Template) -> list[Value]:
        types = [str(operand.type) for operand in operands]
        return self.call(before, self.library.function((key, *types), types, write), operands)[:-1]

    def link(self) -> None:
        """Add the functions that were called since the last time."""
        new, self.library.unparsed = self.library.unparsed, []
        if new:
            holder = scratch.parse(self._bindings, "\n".join([*new, *self.library.parsed, DECLARATIONS]))
            for op in ops_inside(holder.operation)[: len(new)]:
                self._module.body.append(op)
            # The first line of a function, without its brace, declares it.
            self.library.parsed += [text.partition(" {\n")[0] for text in new]

    def asserts(self, failure: Unfoldable | None = None) -> None:
        """Turn the asserts into checks. Without `failure`, they are the user's own."""
        for op in self.user_ops():
            if op.name == "cf.assert":
                cause = failure or failed_assert(str(op.attributes["msg"]))
                self.check(op, cause.refusal, list(op.operands), partial(_require, cause, False))
                op.erase()
        self.link()

    def scalars(self) -> None:
        """Leaves ops on whole tensors, and the fixed bodies of named linalg ops, for a later call."""
        poison: dict[Value, Value] = {}
        replaced = []
        for op in self.user_ops():
            tainted = [poison[value] for value in op.operands if value in poison]
            if not op.name.startswith(_SCALAR_DIALECTS) or not self._is_ready(op):
                for flag in tainted if self._strict else ():
                    self.check(op, "poison", [flag], partial(_require, undefined(_POISON), True))
                continue
            if op.name == "arith.select" and tainted and str(op.operands[0].type) == "i1":
                tainted = self._selected_poison(op, poison)
            results = list(op.results)
            if helper := self._helper(op):
                *results, flag = self.call(op, helper, list(op.operands))
                tainted += [flag] * helper.may_poison
                for old, new in zip(op.results, results, strict=True):
                    old.replace_all_uses_with(new)
                replaced.append(op)
            if tainted:
                with self._ir.InsertionPoint(op):
                    either = reduce(lambda a, b: create(op, "arith.ori", ["i1"], [a, b])[0], tainted)
                poison.update(dict.fromkeys(results, either))
        for op in replaced:
            op.erase()
        self.link()

    def _is_ready(self, op: Operation) -> bool:
        parent = parent_of(op).name
        named = parent.startswith("linalg.") and parent not in ("linalg.generic", "linalg.map", "linalg.reduce")
        return not named and not str(op.results[0].type).startswith(("tensor", "memref"))

    def _selected_poison(self, op: Operation, poison: dict[Value, Value]) -> list[Value]:
        condition, *sides = op.operands
        with self._ir.InsertionPoint(op):
            (clean,) = create(op, core.CONSTANT, ["i1"], [], value="false")
            chosen = create(op, "arith.select", ["i1"], [condition, *(poison.get(side, clean) for side in sides)])
        return [*chosen, *([poison[condition]] if condition in poison else [])]

    def _helper(self, op: Operation) -> Helper | None:
        if op.name in _MOVES:
            return None
        operands = [type for value in op.operands if (type := self.types.read(value.type))]
        step = self.step(op)
        if len(operands) < len(op.operands) or any(isinstance(type, str) for type in step.results):
            raise unsupported(f"'{op.name}' has types that prefold cannot hold")
        if op.name != "vector.reduction":
            return self.library.scalar_op(step, operands)
        if not operands[0].element.is_float:
            return None
        return self.library.function((step, *operands), list(map(str, operands)), partial(_reduce, step, operands[0]))


_POISON = "an overflow, an oversized shift or a cast out of range leaves an element with no value"


def _require(failure: Unfoldable, fails_if: bool, code: Code, condition: Term) -> list[Term]:
    code.trap_if(condition if fails_if else code.raw("arith.xori", condition, 1), failure)
    return []


def _reduce(step: Step, type: ValueType, code: Code, vector: Term, *start: Term) -> list[Term]:
    kind = step.get("kind").partition("<")[2].rstrip(">")
    name = f"arith.{_REDUCTIONS.get(kind, kind)}"
    return [reduce(lambda a, b: code.op(name, a.type, a, b), [*start, *lanes_of(code, vector, type)])]
