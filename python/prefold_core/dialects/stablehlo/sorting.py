"""`sort` as loops."""

from prefold_core.dialects.rewriting import from_text
from prefold_core.dialects.stablehlo.loop_text import (
    element_at,
    index_block,
    index_constants,
    joined,
    names,
    region_call,
)
from prefold_core.ir.bindings import Operation, Value


def sort(op: Operation) -> list[Value]:
    """A stable bottom-up merge sort of the positions along the axis, and then a gather of each operand."""
    shape = list(op.operands[0].type.shape)
    axis = (op.attributes["dimension"].value if "dimension" in op.attributes else -1) % len(shape)
    length, types, rank = shape[axis], [value.type for value in op.operands], len(shape)
    passes = max(0, length - 1).bit_length()
    order = f"tensor<{''.join(f'{size}x' for size in shape)}index>"
    block = index_block("i", rank)

    def at(position: str) -> str:
        return ", ".join(position if a == axis else f"%i{a}" for a in range(rank))

    pairs = [(f"{side}{n}", n, side) for n in range(len(types)) for side in ("right", "left")]
    operands = "\n".join(element_at(name, f"%{n}", types[n], at(f"%{side}")) for name, n, side in pairs)
    compared = (
        ", ".join(f"%{name}" for name, _, _ in pairs),
        joined([f"tensor<{types[n].element_type}>" for _, n, _ in pairs]),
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
              {region_call(0, "less", *compared, ["tensor<i1>"])}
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
        f"""%r{n} = tensor.generate {{ {block}
          %position = tensor.extract %final[{at(f"%i{axis}")}] : {order}
          %value = tensor.extract %{n}[{at("%position")}] : {type}
          tensor.yield %value : {type.element_type} }} : {type}"""
        for n, type in enumerate(types)
    )
    body = f"""{index_constants([*shape, passes])}
        %start = tensor.generate {{ {block} tensor.yield %i{axis} : index }} : {order}
        %final = scf.for %pass = %c0 to %c{passes} step %c1 iter_args(%sorted = %start) -> {order} {{
          %width = arith.shli %c1, %pass : index
          %double = arith.addi %width, %width : index
          {room} = tensor.splat %c0 : {order}
          {merge}
          scf.yield {result} : {order}
        }}
        {gathers}
        func.return {names("r", len(types))} : {joined(types)}"""
    return from_text(op, body, op.regions)
