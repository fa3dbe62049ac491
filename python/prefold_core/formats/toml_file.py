"""Reads a TOML file of settings, and gives each mistake in it a place."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from prefold_core.errors import PrefoldError
from prefold_core.formats.strings import odd_character

_MOST_CHARACTERS = 1 << 24

T = TypeVar("T")


class WrongKey(Exception):
    def __init__(self, key: str, cause: str, table: str = "") -> None:
        """`table` is the last part of the name of the table that holds the key."""
        self.key, self.cause, self.table = key, cause, table


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


def read_toml(path: str, noun: str, interpret: Callable[[dict[str, Any]], T]) -> T:
    """`interpret` may raise WrongKey."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_CHARACTERS + 1)
        if len(text) > _MOST_CHARACTERS:
            raise PrefoldError(f"{path}:0:0", f"the {noun} is over the limit of {_MOST_CHARACTERS:,} characters")
        return interpret(tomllib.loads(text))
    except OSError as error:
        raise PrefoldError(f"{path}:0:0", f"cannot read the {noun}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PrefoldError(f"{path}:0:0", f"the {noun} is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise PrefoldError(f"{path}:0:0", f"the {noun} is nested too deeply") from None
    except ValueError as error:
        at = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        cause = f"invalid TOML: {str(error).replace(at[0], '') if at else error}"
        cause += odd_character(text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :]) if at else ""
        raise PrefoldError(f"{path}:{at[1]}:{at[2]}" if at else f"{path}:0:0", cause) from None
    except WrongKey as wrong:
        table = _find(text, wrong.table, 0) if wrong.table else None
        found = _find(text, wrong.key, table.end() if table else 0)
        line, column = (text.count("\n", 0, found.start()) + 1, found.start(1) - found.start() + 1) if found else (0, 0)
        raise PrefoldError(f"{path}:{line}:{column}", wrong.cause) from None


def _find(text: str, key: str, start: int) -> re.Match[str] | None:
    return re.compile(rf"""^[^#\n]*?(?<![\w-])({re.escape(key)})["']?\s*[=\].]""", re.MULTILINE).search(text, start)
