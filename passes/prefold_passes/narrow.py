"""The narrow pass: store a constant in the narrowest type that holds it exactly."""

from collections import Counter

from prefold_core.analysis.graph import Node
from prefold_core.dialects.globals import STORES
from prefold_core.dialects.registry import dialect_of, needs_constant
from prefold_core.evaluate.narrowing import narrowed
from prefold_core.evaluate.plan import Plan
from prefold_core.policy.growth import stored_bytes
from prefold_core.rewrite.dead_ops import erase_dead_ops
from prefold_core.rewrite.widening import widen_at_uses
from prefold_passes.job import Job


def run(job: Job) -> bool:
    before = job.rewrites["narrow"]
    while _narrow(job):  # an unsigned integer may fit a narrower signed one
        pass
    return job.rewrites["narrow"] > before


def _narrow(job: Job) -> bool:
    program, policy, plan = job.program, job.options.policy, job.plan({})
    graph, before = plan.graph, stored_bytes(plan.graph, plan.measures)
    namers = graph.namers()
    found = {}
    for node in [node for node in graph.nodes if _may_narrow(job, plan, node, namers)]:
        (value,), dialect = node.results, dialect_of(node.step.name)
        if (dialect is None or dialect.cast) and (narrow := narrowed(plan, value, unsigned_too=dialect is None)):
            narrow[0].constant_op = value.constant_op
            found[node] = narrow[0], (dialect and dialect.cast) or narrow[1].widen

    constants = job.constant_maker(graph)
    would_fold = not policy.widening or bool(policy.control or policy.fold)
    for node, (value, cast) in found.items():
        for op in node.ops:
            narrow_value = constants.made(value, plan.operands[value].tensor, op, value.type.element.name)
            widen_at_uses(op, narrow_value, cast, keep=would_fold)
    erase_dead_ops(program, graph, found, [])
    saved = sum(plan.measures[n.results[0]].stored_bytes - plan.measures[v].stored_bytes for n, (v, _) in found.items())
    job.record_bytes(before, before - saved)
    job.rewrites["narrow"] += len(found)
    return bool(found)


def _may_narrow(job: Job, plan: Plan, node: Node, namers: Counter[bytes | None]) -> bool:
    """Whether it is a large constant whose wide data would go."""
    literal, value = node.literal, node.results[0]
    if not literal or not literal.data or literal.stays or node.mark or node.unused or value.type.kind != "tensor":
        return False
    if literal.resource in plan.graph.pinned or namers[literal.resource] > 1:
        return False
    if plan.measures[value].stored_bytes <= job.options.policy.small_bytes or (
        literal.form and not job.program.parameters.pack
    ):
        return False
    results = [op.results[0] for op in node.ops]
    uses = ((use.owner.operation.name, use.operand_number) for result in results for use in result.uses)
    is_static = all(job.types.read(result.type) == value.type for result in results)
    return is_static and not any(name in STORES or needs_constant(name, position) for name, position in uses)
