"""The rule in Make's syntax that tells a build system which files an output was made from."""

import os
import re
from collections.abc import Iterable

from prefold_core.errors import PrefoldError


def _word(path: str) -> str:
    if "\n" in path:
        raise PrefoldError(repr(path), "a depfile cannot name a file with a line break in its name")
    return re.sub(r"(\\*)([ \t#:])", r"\1\1\\\2", path).replace("$", "$$")


def make_rule(output: str, inputs: Iterable[str]) -> bytes:
    """Each input also gets an empty rule, so that Make goes on when one has been removed."""
    words = list(map(_word, dict.fromkeys(inputs)))
    return os.fsencode(" \\\n  ".join([f"{_word(output)}:", *words]) + "\n" + "".join(f"{word}:\n" for word in words))
