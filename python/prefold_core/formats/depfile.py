"""The rule in Make's syntax that tells a build system which files an output was made from."""

import os
import re
from collections.abc import Iterable

from prefold_core.errors import PrefoldError


def _word(path: str) -> str:
    if "\n" in path:
        raise PrefoldError(repr(path), "a depfile cannot name a file with a line break in its name")
    return re.sub(r"(\\*)([ \t#])", r"\1\1\\\2", path).replace("$", "$$")


def make_rule(output: str, inputs: Iterable[str]) -> bytes:
    words = [f"{_word(output)}:", *map(_word, dict.fromkeys(inputs))]
    return os.fsencode(" \\\n  ".join(words) + "\n")
