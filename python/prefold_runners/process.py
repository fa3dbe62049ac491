"""A runner that is alive, and what its replies mean."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from prefold_core.workers.progress import pulse
from prefold_runners.faults import Fault, with_output
from prefold_runners.protocol import REPLY, Slot, slot_name

_KEPT_OUTPUT_BYTES = 2000
_EVENTS = {
    "before": "went before the start of {}",
    "past": "went past the end of {}",
    "wrote-input": "wrote into {}, which is an input",
    "short": "allocated too few bytes for {}",
    "descriptor": "gave {} a descriptor with other sizes, strides or offset; check index_bits too",
    "no-room": "has tensors that do not fit in its address space",
    "no-files": "cannot open its tensors; the target's run command must see this machine's /proc",
    "raised": "failed:",
}


def _crash(number: int) -> str:
    return f"crashed: {signal.strsignal(number) if number < signal.NSIG else number}"


class Process:
    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        try:
            self._child = subprocess.Popen(
                command, 0, None, pipe, pipe, subprocess.STDOUT, cwd=folder, env=environment, process_group=0
            )
        except OSError as error:
            raise Fault(f"cannot start: {error.strerror}: {command[0]}") from None

    def close(self) -> None:
        with self._child, suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def send(self, request: bytes) -> None:
        assert self._child.stdin
        with suppress(BrokenPipeError):  # `wait` says why it ended
            self._child.stdin.write(request)

    def wait(self, slots: Sequence[Slot], seconds: float) -> None:
        """Until the call is done. Raises Fault."""
        assert self._child.stdout
        watcher, output, deadline = select.poll(), b"", time.monotonic() + seconds
        watcher.register(self._child.stdout, select.POLLIN)
        hung = f"did not finish in {seconds:g} seconds; if it needs longer, raise its timeout"
        while not (reply := re.search(REPLY + rb"([\w-]+) (\d+)\n", output)):
            output = output[-_KEPT_OUTPUT_BYTES:]
            if time.monotonic() > deadline:
                raise with_output(hung, output)
            if not watcher.poll(100):
                pulse()
            elif chunk := self._child.stdout.read(1 << 16):
                output += chunk
            else:
                with suppress(subprocess.TimeoutExpired):
                    status = self._child.wait(0.1)
                    ended = _crash(-status) if status < 0 else f"exited with status {status} instead of returning"
                    raise with_output(hung if status == -signal.SIGALRM else ended, output)
        event, number = reply[1].decode(), int(reply[2])
        if event != "done":
            cause = _crash(number) if event == "signal" else _EVENTS[event].format(slot_name(slots, number))
            raise with_output(cause, output[: reply.start()][-_KEPT_OUTPUT_BYTES:])
