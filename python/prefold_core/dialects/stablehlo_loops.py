"""StableHLO's control flow, sort and scatter as `scf`, by the spec. The project's own lowering has none of them."""

import re
from collections.abc import Sequence

from prefold_core.dialects.rewriting import Rule, from_text
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Operation, Type, Value


def _names(prefix: str, count: int, mark: str = "") -> str:
    return ", ".join(f"%{prefix}{mark}{n}" for n in range(count))


def _types(types: Sequence[Type]) -> str:
    return ", ".join(map(str, types))


def _region(index: int, result: str, names: str, arguments: str, results: Sequence[Type]) -> str:
    signature = f"({arguments}) -> ({_types(results)})"
    return f'%{result}:{len(results)} = "prefold.region"({names}) {{index = {index}}} : {signature}'


def _returning(op: Operation, body: str) -> list[Value]:
    """`body` defines %r."""
    return from_text(
        op, f"{body}\nfunc.return {_names('r', len(op.results), '#')} : {_types(op.results.types)}", op.regions
    )


def _carried(prefix: str, sources: Sequence[str]) -> str:
    return ", ".join(f"%{prefix}{n} = {source}" for n, source in enumerate(sources))


def _while(op: Operation) -> list[Value]:
    count, types = len(op.results), _types(op.results.types)
    state, arguments = _names("s", count), ", ".join(f"%s{n}: {type}" for n, type in enumerate(op.results.types))
    return _returning(
        op,
        f"""%r:{count} = scf.while ({_carried("s", [f"%{n}" for n in range(count)])}) : ({types}) -> ({types}) {{
          {_region(0, "go", state, types, ["tensor<i1>"])}
          %flag = tensor.extract %go[] : tensor<i1>
          scf.condition(%flag) {state} : {types}
        }} do {{ ^body({arguments}):
          {_region(1, "next", state, types, op.results.types)}
          scf.yield {_names("next", count, "#")} : {types}
        }}""",
    )


def _branch(op: Operation, index: int) -> str:
    types = op.results.types
    return f"{{ {_region(index, 'b', '', '', types)}\nscf.yield {_names('b', len(types), '#')} : {_types(types)} }}"


def _if(op: Operation) -> list[Value]:
    head = (
        f"%flag = tensor.extract %0[] : tensor<i1>\n%r:{len(op.results)} = scf.if %flag -> ({_types(op.results.types)})"
    )
    return _returning(op, f"{head} {_branch(op, 0)} else {_branch(op, 1)}")


def _case(op: Operation) -> list[Value]:
    """An index out of range takes the last branch."""
    last = len(op.regions) - 1
    cases = "\n".join(f"case {n} {_branch(op, n)}" for n in range(last))
    return _returning(
        op,
        f"""%word = tensor.extract %0[] : tensor<i32>
        %which = arith.index_cast %word : i32 to index
        %r:{len(op.results)} = scf.index_switch %which -> {_types(op.results.types)}
        {cases} default {_branch(op, last)}""",
    )


def _static_shape(op: Operation, value: Value) -> list[int]:
    if not value.type.has_static_shape:
        raise unsupported(f"'{op.name}' has a dynamic shape")
    return list(value.type.shape)


def _element_at(name: str, source: str, type: Type, indices: str) -> str:
    """As a tensor of rank zero, which is what regions take."""
    element = type.element_type
    return f"""%{name}_bare = tensor.extract {source}[{indices}] : {type}
        %{name} = tensor.from_elements %{name}_bare : tensor<{element}>"""


def _constants(numbers: Sequence[int]) -> str:
    return "\n".join(f"%c{n} = arith.constant {n} : index" for n in sorted({0, 1, *numbers}))


def _sort(op: Operation) -> list[Value]:
    """A stable bottom-up merge sort of the positions along the axis, and then a gather of each operand."""
    shape = _static_shape(op, op.operands[0])
    axis = (op.attributes["dimension"].value if "dimension" in op.attributes else -1) % len(shape)
    length, types, rank = shape[axis], [value.type for value in op.operands], len(shape)
    passes = max(0, length - 1).bit_length()
    order = f"tensor<{''.join(f'{size}x' for size in shape)}index>"
    arguments = ", ".join(f"%i{a}: index" for a in range(rank))

    def at(position: str) -> str:
        return ", ".join(position if a == axis else f"%i{a}" for a in range(rank))

    pairs = [(f"{side}{n}", n, side) for n in range(len(types)) for side in ("right", "left")]
    operands = "\n".join(_element_at(name, f"%{n}", types[n], at(f"%{side}")) for name, n, side in pairs)
    compared = (
        ", ".join(f"%{name}" for name, _, _ in pairs),
        _types([f"tensor<{types[n].element_type}>" for _, n, _ in pairs]),
    )
    merge = f"""%merged = scf.for %low = %c0 to %c{length} step %double iter_args(%outer = %room) -> {order} {{
          %low_end = arith.addi %low, %width : index
          %middle = arith.minui %low_end, %c{length} : index
          %high_end = arith.addi %low, %double : index
          %high = arith.minui %high_end, %c{length} : index
          %run:3 = scf.for %k = %low to %high step %c1 iter_args(%into = %outer, %l = %low, %h = %middle)
              -> ({order}, index, index) {{
            %has_left = arith.cmpi ult, %l, %middle : index
            %has_right = arith.cmpi ult, %h, %high : index
            %both = arith.andi %has_left, %has_right : i1
            %right_first = scf.if %both -> i1 {{
              %left = tensor.extract %sorted[{at("%l")}] : {order}
              %right = tensor.extract %sorted[{at("%h")}] : {order}
              {operands}
              {_region(0, "less", *compared, ["tensor<i1>"])}
              %flag = tensor.extract %less[] : tensor<i1>
              scf.yield %flag : i1
            }} else {{ scf.yield %has_right : i1 }}
            %from = arith.select %right_first, %h, %l : index
            %taken = tensor.extract %sorted[{at("%from")}] : {order}
            %filled = tensor.insert %taken into %into[{at("%k")}] : {order}
            %after = arith.addi %from, %c1 : index
            %next_l = arith.select %right_first, %l, %after : index
            %next_h = arith.select %right_first, %after, %h : index
            scf.yield %filled, %next_l, %next_h : {order}, index, index
          }}
          scf.yield %run#0 : {order}
        }}"""
    result, room = "%merged", "%room"
    for a in reversed([a for a in range(rank) if a != axis]):
        merge = f"""%rows{a} = scf.for %i{a} = %c0 to %c{shape[a]} step %c1 iter_args({room} = %room{a}) -> {order} {{
          {merge}
          scf.yield {result} : {order} }}"""
        result, room = f"%rows{a}", f"%room{a}"
    gathers = "\n".join(
        f"""%r{n} = tensor.generate {{ ^element({arguments}):
          %position = tensor.extract %final[{at(f"%i{axis}")}] : {order}
          %value = tensor.extract %{n}[{at("%position")}] : {type}
          tensor.yield %value : {type.element_type} }} : {type}"""
        for n, type in enumerate(types)
    )
    body = f"""{_constants([*shape, passes])}
        %start = tensor.generate {{ ^element({arguments}): tensor.yield %i{axis} : index }} : {order}
        %final = scf.for %pass = %c0 to %c{passes} step %c1 iter_args(%sorted = %start) -> {order} {{
          %width = arith.shli %c1, %pass : index
          %double = arith.addi %width, %width : index
          {room} = tensor.splat %c0 : {order}
          {merge}
          scf.yield {result} : {order}
        }}
        {gathers}
        func.return {_names("r", len(types))} : {_types(types)}"""
    return from_text(op, body, op.regions)


def _scatter(op: Operation) -> list[Value]:
    """One update at a time, in row-major order. An update that falls outside is dropped."""
    count, types = len(op.results), op.results.types
    positions, updates = op.operands[count], list(op.operands)[count + 1 :]
    shape, update_shape = _static_shape(op, op.operands[0]), _static_shape(op, updates[0])
    block = op.regions[0].blocks[0]
    if [argument.type.element_type for argument in block.arguments] != [type.element_type for type in types] * 2:
        raise unsupported("its update computation promotes the element type")
    numbers = str(op.attributes["scatter_dimension_numbers"])

    def listed(field: str) -> list[int]:
        found = re.search(rf"\b{field} = \[?([\d, ]*)", numbers)
        return [int(n) for n in re.findall(r"\d+", found[1])] if found else []

    (vector_axis,) = listed("index_vector_dim") or [0]
    scattered = [f"%u{a}" for a in range(len(update_shape)) if a not in listed("update_window_dims")]
    batching = dict(zip(listed("input_batching_dims"), listed("scatter_indices_batching_dims"), strict=True))
    windowed = [a for a in range(len(shape)) if a not in listed("inserted_window_dims") and a not in batching]
    offsets = {a: f"%u{w}" for a, w in zip(windowed, listed("update_window_dims"), strict=True)}
    offsets |= {a: scattered[b - (b > vector_axis)] for a, b in batching.items()}
    word = str(positions.type.element_type)
    lines, inside = ["%in0 = arith.constant true"], "%in0"
    for a, size in enumerate(shape):
        start = "%c0"
        if a in listed("scatter_dims_to_operand_dims"):
            where, start = list(scattered), f"%start{a}"
            if vector_axis < positions.type.rank:
                where.insert(vector_axis, f"%c{listed('scatter_dims_to_operand_dims').index(a)}")
            lines += [
                f"%word{a} = tensor.extract %{count}[{', '.join(where)}] : {positions.type}",
                f"%plain{a} = builtin.unrealized_conversion_cast %word{a} : {word} to {word.lstrip('u')}",
                f"{start} = arith.index_cast{'ui' * word.startswith('u')} %plain{a} : {word.lstrip('u')} to index",
            ]
        lines += [
            f"%at{a} = arith.addi {start}, {offsets.get(a, '%c0')} : index",
            f"%fits{a} = arith.cmpi ult, %at{a}, %c{size} : index",
            f"%in{a + 1} = arith.andi {inside}, %fits{a} : i1",
        ]
        inside = f"%in{a + 1}"
    target, source, depth = _names("at", len(shape)), _names("u", len(update_shape)), len(update_shape)

    def state(level: int) -> list[str]:
        return [f"%t{level}_{n}" if level else f"%{n}" for n in range(count)]

    reads = [_element_at(f"old{n}", state(depth)[n], types[n], target) for n in range(count)]
    reads += [_element_at(f"new{n}", f"%{count + 1 + n}", updates[n].type, source) for n in range(count)]
    cells = [f"tensor<{type.element_type}>" for type in types]
    writes = [
        f"""%value{n} = tensor.extract %combined#{n}[] : {cells[n]}
        %written{n} = tensor.insert %value{n} into {state(depth)[n]}[{target}] : {types[n]}"""
        for n in range(count)
    ]
    combine = _region(0, "combined", f"{_names('old', count)}, {_names('new', count)}", _types(cells * 2), cells)
    body = "\n".join([
        *lines,
        f"%{'r' * (depth + 1)}:{count} = scf.if {inside} -> ({_types(types)}) {{",
        *reads, combine, *writes,
        f"scf.yield {_names('written', count)} : {_types(types)}",
        f"}} else {{ scf.yield {', '.join(state(depth))} : {_types(types)} }}",
    ])  # fmt: skip
    for a in reversed(range(depth)):
        body = f"""%{"r" * (a + 1)}:{count} = scf.for %u{a} = %c0 to %c{update_shape[a]} step %c1
            iter_args({_carried(f"t{a + 1}_", state(a))}) -> ({_types(types)}) {{
          {body}
          scf.yield {_names("r" * (a + 2), count, "#")} : {_types(types)} }}"""
    return _returning(op, f"{_constants([*shape, *update_shape, *range(len(shape))])}\n{body}")


RULES: dict[str, Rule] = {
    "stablehlo.case": _case,
    "stablehlo.if": _if,
    "stablehlo.scatter": _scatter,
    "stablehlo.sort": _sort,
    "stablehlo.while": _while,
}
