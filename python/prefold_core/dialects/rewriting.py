"""Small tools for lowering stages that are written in Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from prefold_core.ir.bindings import Attribute, Block, Module, Operation, Region, Type, Value, bindings_of
from prefold_core.ir.walking import all_ops, attributes_of

# Returns the values that replace the op's results, or None to leave it. New ops go before it.
Rule = Callable[[Operation], Sequence[Value] | None]

# A running sum of integers can add all earlier terms anew for each element. Up to here, that is quicker than compiling.
MOST_REPEATED_TERMS = 1 << 20


def rewriting(rules: Mapping[str, Rule]) -> Callable[[Module], None]:
    """A lowering stage that applies a rule to every op of the rule's name or dialect, inner ops first."""
    return lambda module: apply_rules(module, lambda op: rules.get(op.name) or rules.get(op.name.partition(".")[0]))


def apply_rules(module: Module, rule_of: Callable[[Operation], Rule | None]) -> None:
    """Rewrite each op that has a rule, inner ops first."""
    ir = bindings_of(module).ir
    for op in reversed(all_ops(module.operation)):
        if rule := rule_of(op):
            with ir.InsertionPoint(op), op.location:
                values = rule(op)
            if values is not None:
                for result, value in zip(op.results, values, strict=True):
                    result.replace_all_uses_with(value)
                op.erase()


def create(
    like: Operation, name: str, results: Iterable[Type | str], operands: Iterable[Value], **attributes: Attribute | str
) -> list[Value]:
    """The results of a new op, made with the bindings that `like` comes from. Types and attributes may be text."""
    ir = bindings_of(like).ir
    types = [ir.Type.parse(type) if isinstance(type, str) else type for type in results]
    parsed = {key: ir.Attribute.parse(a) if isinstance(a, str) else a for key, a in attributes.items()}
    return list(ir.Operation.create(name, types, list(operands), parsed).operation.results)


def renamed(name: str) -> Rule:
    """A rule that puts another op in its place, with the same operands and results."""
    return lambda op: create(op, name, op.results.types, op.operands)


def widened(cast: str, wider: Mapping[str, str]) -> Rule:
    """A rule that computes an op on builtin tensors in a wider element type, and rounds once with the op `cast`."""

    def rule(op: Operation) -> Sequence[Value] | None:
        def wide(type: Type) -> str:
            element = str(type.element_type)
            return f"{str(type).removesuffix(element + '>')}{wider.get(element, element)}>"

        (type,) = op.results.types
        if str(type.element_type) not in wider:
            return None
        operands = [create(op, cast, [wide(value.type)], [value])[0] for value in op.operands]
        attributes = attributes_of(op)
        return list(create(op, cast, [type], create(op, op.name, [wide(type)], operands, **attributes)))

    return rule


def from_text(op: Operation, body: str, regions: Iterable[Region] = ()) -> list[Value]:
    """Inline ops written as text. `%0`, `%1`... are the op's operands, and the text ends with a `func.return`.

    In it, `"prefold.region"(...) {index = N}` stands for a copy of `regions[N]`, with these operands as its arguments.
    """
    ir = bindings_of(op).ir
    arguments = ", ".join(f"%{position}: {value.type}" for position, value in enumerate(op.operands))
    results = ", ".join(map(str, op.results.types))
    holder = ir.Module.parse(f"func.func @body({arguments}) -> ({results}) {{ {body} }}")
    for marker in all_ops(holder.operation):
        if marker.name == "prefold.region":
            with ir.InsertionPoint(marker):
                values = inlined(list(regions)[marker.attributes["index"].value].blocks[0], marker.operands)
            for result, value in zip(marker.results, values, strict=True):
                result.replace_all_uses_with(value)
            marker.erase()
    return inlined(holder.body.operations[0].regions[0].blocks[0], op.operands)


def inlined(block: Block, arguments: Iterable[Value]) -> list[Value]:
    """Copy a block's ops to the insertion point, and return what the copy yields."""
    mapping = dict(zip(block.arguments, arguments, strict=True))
    *ops, terminator = (view.operation for view in block.operations)
    for op in ops:
        mapping.update(zip(op.results, cloned(op, mapping).results, strict=True))
    return [mapping.get(value, value) for value in terminator.operands]


def cloned(op: Operation, mapping: Mapping[Value, Value]) -> Operation:
    """A copy at the insertion point, which uses the mapped values."""
    copy = op.clone().operation
    for nested in all_ops(copy):
        for position, value in enumerate(nested.operands):
            if value in mapping:
                nested.operands[position] = mapping[value]
    return copy
