"""A progress bar, which appears only once a run has taken a while."""

import time
from typing import TextIO

_QUIET_SECONDS, _REDRAW_SECONDS, _WIDTH = 1.0, 0.1, 30


class ProgressBar:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._start = terminal, time.monotonic()
        self._next_draw, self._drawn = self._start + _QUIET_SECONDS, False

    def __call__(self, label: str, share: float, ended: bool) -> None:
        now = time.monotonic()
        if ended and self._drawn:
            self._draw("")
        elif not ended and now >= self._next_draw:
            self._next_draw, filled = now + _REDRAW_SECONDS, round(_WIDTH * min(share, 1))
            bar = f"[{'#' * filled}{'.' * (_WIDTH - filled)}] {share:4.0%} " if share else ""
            self._draw(f"{label} {bar}{now - self._start:.0f} s")

    def _draw(self, line: str) -> None:
        self._drawn = bool(line)
        self._terminal.write(f"\r{line}\x1b[K")
        self._terminal.flush()
