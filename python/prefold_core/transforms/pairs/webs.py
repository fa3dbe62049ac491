"""Channels that feed each other, and so must all carry the same type."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prefold_core.analysis.flows import FLOWS, Channel, Use
from prefold_core.ir.bindings import Operation, Value
from prefold_core.ir.walking import ops_named


class Web(NamedTuple):
    sinks: list[Value]
    entries: list[Use]  # the sources that take a value from outside it
    exits: list[Use]  # the uses of its sinks that are not its own sources

    @staticmethod
    def of(channels: Sequence[Channel]) -> "Web":
        sinks = dict.fromkeys(sink for channel in channels for sink in channel.sinks)
        sources = dict.fromkeys(source for channel in channels for source in channel.sources)
        uses = (Use(use.owner.operation, use.operand_number) for sink in sinks for use in sink.uses)
        return Web(list(sinks), [s for s in sources if s.value not in sinks], [u for u in uses if u not in sources])


def connected_channels(root: Operation) -> Iterator[list[Channel]]:
    """Inner ones first in each group."""
    channels = [channel for op in ops_named(root, FLOWS) for channel in FLOWS[op.name].channels(op)]
    numbers = {sink: number for number, channel in enumerate(channels) for sink in channel.sinks}
    neighbours: list[list[int]] = [[] for _ in channels]
    for number, channel in enumerate(channels):
        for other in (numbers[source.value] for source in channel.sources if source.value in numbers):
            neighbours[number].append(other)
            neighbours[other].append(number)
    seen = set()
    for first in range(len(channels)):
        if first not in seen:
            seen.add(first)
            group = [first]
            for number in group:
                group += (new := [other for other in dict.fromkeys(neighbours[number]) if other not in seen])
                seen.update(new)
            yield [channels[number] for number in sorted(group, reverse=True)]
