"""The rule in Make's syntax that tells a build system which files an output was made from."""

import os
import re
from collections.abc import Iterable

from prefold_core.errors import PrefoldError


def _word(path: str) -> str:
    if "\n" in path:
        raise PrefoldError(repr(path), "a depfile cannot name a file with a line break in its name")
    return re.sub(r"(\\*)([ \t#:])", r"\1\1\\\2", path).replace("$", "$$")


def _target(word: str) -> str:
    """A bare % would make it a pattern. Among prerequisites it is plain, and Make would keep a backslash there."""
    return re.sub(r"(\\*)%", r"\1\1\\%", word) + ":"


def make_rule(output: str, inputs: Iterable[str]) -> bytes:
    """Each input also gets an empty rule, so that Make goes on when one has been removed."""
    words = list(map(_word, dict.fromkeys(inputs)))
    rule = " \\\n  ".join([_target(_word(output)), *words])
    return os.fsencode("".join(f"{line}\n" for line in (rule, *map(_target, words))))
