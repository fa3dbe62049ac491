"""Control flow as `scf`."""

from prefold_core.dialects.stablehlo.loop_text import carried, joined, names, region_call, returning
from prefold_core.ir.bindings import Operation, Value


def while_loop(op: Operation) -> list[Value]:
    count, types = len(op.results), joined(op.results.types)
    state, arguments = names("s", count), ", ".join(f"%s{n}: {type}" for n, type in enumerate(op.results.types))
    return returning(
        op,
        f"""%r:{count} = scf.while ({carried("s", [f"%{n}" for n in range(count)])}) : ({types}) -> ({types}) {{
          {region_call(0, "go", state, types, ["tensor<i1>"])}
          %flag = tensor.extract %go[] : tensor<i1>
          scf.condition(%flag) {state} : {types}
        }} do {{ ^body({arguments}):
          {region_call(1, "next", state, types, op.results.types)}
          scf.yield {names("next", count, "#")} : {types}
        }}""",
    )


def _branch(op: Operation, index: int) -> str:
    types = op.results.types
    return f"{{ {region_call(index, 'b', '', '', types)}\nscf.yield {names('b', len(types), '#')} : {joined(types)} }}"


def conditional(op: Operation) -> list[Value]:
    head = (
        f"%flag = tensor.extract %0[] : tensor<i1>\n%r:{len(op.results)} = scf.if %flag -> ({joined(op.results.types)})"
    )
    return returning(op, f"{head} {_branch(op, 0)} else {_branch(op, 1)}")


def switch(op: Operation) -> list[Value]:
    """An index out of range takes the last branch."""
    last = len(op.regions) - 1
    cases = "\n".join(f"case {n} {_branch(op, n)}" for n in range(last))
    return returning(
        op,
        f"""%word = tensor.extract %0[] : tensor<i32>
        %which = arith.index_cast %word : i32 to index
        %r:{len(op.results)} = scf.index_switch %which -> {joined(op.results.types)}
        {cases} default {_branch(op, last)}""",
    )
