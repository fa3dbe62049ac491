"""Reads a policy from TOML."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prefold_core.analysis.marks import Filter
from prefold_core.errors import PrefoldError
from prefold_core.policy.settings import PRESETS, Policy

_KEYS = ["preset", *(field for field in Policy._fields if field != "control")]
_LARGEST_BYTES = 1 << 24


class _Wrong(Exception):
    def __init__(self, key: str, cause: str) -> None:
        self.key, self.cause = key, cause


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


def read_policy(path: str) -> Policy:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_BYTES + 1)
        if len(text) > _LARGEST_BYTES:
            raise PrefoldError(f"{path}:0:0", f"the policy is over the limit of {_LARGEST_BYTES:,} characters")
        return _policy(tomllib.loads(text))
    except OSError as error:
        raise PrefoldError(f"{path}:0:0", f"cannot read the policy: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PrefoldError(f"{path}:0:0", "the policy is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise PrefoldError(f"{path}:0:0", "the policy is nested too deeply") from None
    except ValueError as error:
        at = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        cause = f"invalid TOML: {str(error).replace(at[0], '') if at else error}"
        raise PrefoldError(f"{path}:{at[1]}:{at[2]}" if at else f"{path}:0:0", cause) from None
    except _Wrong as wrong:
        found = re.search(rf"""^[^#\n]*?(?<![\w-])({re.escape(wrong.key)})["']?\s*[=\].]""", text, re.MULTILINE)
        line, column = (text.count("\n", 0, found.start()) + 1, found.start(1) - found.start() + 1) if found else (0, 0)
        raise PrefoldError(f"{path}:{line}:{column}", wrong.cause) from None


def _policy(table: dict[str, Any]) -> Policy:
    preset = table.pop("preset", "default")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise _Wrong("preset", f"there is no preset '{preset}'; {suggestion(str(preset), PRESETS)}")
    return PRESETS[preset]._replace(**{key: _setting(key, value) for key, value in table.items()})


def _setting(key: str, value: Any) -> Any:
    if key not in _KEYS:
        raise _Wrong(key, f"unknown key '{key}'; {suggestion(key, _KEYS)}")
    default = Policy._field_defaults[key]
    if isinstance(default, tuple):
        if not isinstance(value, list) or not all(isinstance(entry, dict) and entry for entry in value):
            raise _Wrong(key, f"write each filter under [[{key}]], with an op, a function or a location")
        return tuple(map(_filter, value))
    if isinstance(default, bool):
        wanted, fits = "true or false", isinstance(value, bool)
    elif isinstance(default, int):
        wanted, fits = "a whole number, zero or more", type(value) is int and 0 <= value < 1 << 63
    else:
        wanted, fits = "a number, zero or more", type(value) in (int, float) and 0 <= value < 1 << 63
    if not fits:
        raise _Wrong(key, f"'{key}' must be {wanted}, not {value!r}")
    return value


def _filter(table: dict[str, Any]) -> Filter:
    for key, value in table.items():
        if key in _KEYS:
            raise _Wrong(key, f"'{key}' is not part of a filter; move it above the first [[keep]] or [[fold]]")
        if key not in Filter._fields:
            raise _Wrong(key, f"unknown key '{key}' in a filter; {suggestion(key, Filter._fields)}")
        if not isinstance(value, str):
            raise _Wrong(key, f"'{key}' must be a string, not {value!r}")
    return Filter(**table)
