"""Reads a policy from TOML."""

from typing import Any

from prefold_core.analysis.marks import Filter
from prefold_core.formats.toml_file import WrongKey, read_toml, suggestion
from prefold_core.policy.settings import PRESETS, RULES, Policy

_KEYS = ["preset", *(field for field in Policy._fields if field != "control")]


def read_policy(path: str) -> Policy:
    return read_toml(path, "policy", _policy)


def _policy(table: dict[str, Any]) -> Policy:
    preset = table.pop("preset", "default")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise WrongKey("preset", f"there is no preset '{preset}'; {suggestion(str(preset), PRESETS)}")
    return PRESETS[preset]._replace(**{key: _setting(key, value) for key, value in table.items()})


def _setting(key: str, value: Any) -> Any:
    if key not in _KEYS:
        raise WrongKey(key, f"unknown key '{key}'; {suggestion(key, _KEYS)}")
    if key == "load_time":
        if not isinstance(value, list) or not all(rule in RULES for rule in value):
            raise WrongKey(key, f"'{key}' must be a list of some of {', '.join(RULES)}, not {value!r}")
        return tuple(value)
    default = Policy._field_defaults[key]
    if isinstance(default, tuple):
        if not isinstance(value, list) or not all(isinstance(entry, dict) and entry for entry in value):
            raise WrongKey(key, f"write each filter under [[{key}]], with an op, a function or a location")
        return tuple(map(_filter, value))
    if isinstance(default, bool):
        wanted, fits = "true or false", isinstance(value, bool)
    elif isinstance(default, int):
        wanted, fits = "a whole number, zero or more", type(value) is int and 0 <= value < 1 << 63
    else:
        wanted, fits = "a number, zero or more", type(value) in (int, float) and 0 <= value < 1 << 63
    if not fits:
        raise WrongKey(key, f"'{key}' must be {wanted}, not {value!r}")
    return value


def _filter(table: dict[str, Any]) -> Filter:
    for key, value in table.items():
        if key in _KEYS:
            raise WrongKey(
                key, f"'{key}' is not part of a filter; move it above the first [[keep]], [[hoist]] or [[fold]]"
            )
        if key not in Filter._fields:
            raise WrongKey(key, f"unknown key '{key}' in a filter; {suggestion(key, Filter._fields)}")
        if not isinstance(value, str):
            raise WrongKey(key, f"'{key}' must be a string, not {value!r}")
    return Filter(**table)
