"""Reads the TOML file that declares routines and targets."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from prefold_core.formats.toml_file import WrongKey, read_toml, suggestion
from prefold_runners.faults import Fault
from prefold_runners.targets import BUILT_IN, HOST, Target

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PYTHON_FUNCTION = re.compile(r"\w+(\.\w+)*:\w+")
_SOURCE_SUFFIXES = ".c .cc .cpp .cxx .s .S".split()


class Code(NamedTuple):
    """Paths are relative to the manifest."""

    sources: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    python: str = ""
    includes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()


class Entry(NamedTuple):
    """One `[routine.NAME]`."""

    name: str
    code: Code
    host_code: Code
    symbol: str
    abi: str = "bare"
    index_bits: int = 64
    target: str = ""
    op: str = ""
    attributes: tuple[str, ...] = ()
    ignore_attributes: tuple[str, ...] = ()
    zeroed_outputs: bool = False
    timeout: float = 0.0

    def code_for(self, target: str) -> Code:
        return self.host_code if target == HOST else self.code

    def targets(self, run_on: str | None) -> list[str]:
        """The one whose results count comes last."""
        if run_on in (None, HOST):
            return [run_on or self.target or HOST]
        if not self.target:
            raise Fault(f'names no target for --run-on {run_on}; if it has only the host, say target = "host"')
        return list(dict.fromkeys([HOST, self.target])) if run_on == "both" else [self.target]


class Manifest(NamedTuple):
    path: str
    entries: list[Entry]
    targets: Mapping[str, Target]

    @property
    def folder(self) -> Path:
        return Path(self.path).absolute().parent

    @property
    def files(self) -> list[str]:
        """The sources and objects that it names."""
        codes = (code for entry in self.entries for code in (entry.code, entry.host_code))
        return [str(self.folder / name) for code in codes for name in (*code.sources, *code.objects)]


def read_manifest(path: str) -> Manifest:
    return read_toml(path, "manifest", lambda table: _manifest(path, table))


def _manifest(path: str, table: dict[str, Any]) -> Manifest:
    for key, tables in table.items():
        if key not in ("routine", "target"):
            raise WrongKey(key, f"unknown key '{key}'; {suggestion(key, ['routine', 'target'])}")
        if not isinstance(tables, dict) or not all(isinstance(inner, dict) for inner in tables.values()):
            raise WrongKey(key, f"write each {key} as a table of its own: [{key}.NAME]")
    targets = dict(BUILT_IN)
    for name, settings in table.get("target", {}).items():
        targets[name] = _target(name, settings)
    manifest = Manifest(path, [], targets)
    for name, settings in table.get("routine", {}).items():
        entry = _entry(name, settings, manifest)
        if entry.op and any(other.op == entry.op for other in manifest.entries):
            raise WrongKey("op", f"two routines name the op '{entry.op}'", name)
        manifest.entries.append(entry)
    return manifest


def _checked(settings: dict[str, Any], defaults: Mapping[str, Any], table: str) -> dict[str, Any]:
    """Each value must be of the kind of its default."""
    for key, value in settings.items():
        if key not in defaults:
            raise WrongKey(key, f"unknown key '{key}'; {suggestion(key, defaults)}", table)
        kind = type(defaults[key])
        if kind is tuple:
            wanted, fits = "a list of strings", isinstance(value, list) and all(map(_is_text, value))
        elif kind is float:
            wanted, fits = "a number above zero", type(value) in (int, float) and 0 < value < 1e9
        else:
            wanted = {str: "a string", int: "a whole number", bool: "true or false", dict: "a table"}[kind]
            fits = type(value) is kind and (kind is not str or _is_text(value))
        if not fits:
            raise WrongKey(key, f"'{key}' must be {wanted}, not {value!r}", table)
    return {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def _target(name: str, settings: dict[str, Any]) -> Target:
    for key in "cc", "cxx", "run":
        if isinstance(settings.get(key), str):
            try:
                settings[key] = shlex.split(settings[key])
            except ValueError as error:
                raise WrongKey(key, f"cannot split '{key}' into words: {error}", name) from None
    given = _checked(settings, Target._field_defaults, name)
    if name not in BUILT_IN and not given.get("cc"):
        raise WrongKey(name, f"the target '{name}' needs its C compiler, as cc = [...]")
    return BUILT_IN.get(name, Target())._replace(**given)


def _entry(name: str, settings: dict[str, Any], manifest: Manifest) -> Entry:
    given = _checked(settings, {**Code._field_defaults, **Entry._field_defaults, "symbol": "", "host": {}}, name)
    code = Code(**{key: given.pop(key) for key in Code._fields if key in given})
    on_host = _checked(given.pop("host", {}), Code._field_defaults, name)
    replaces = not on_host.keys().isdisjoint(["sources", "objects", "python"])
    host_code = (code._replace(sources=(), objects=(), python="") if replaces else code)._replace(**on_host)
    entry = Entry(name, code, host_code, **{"symbol": name, **given})
    for each in code, host_code:
        _check_code(name, each, manifest.folder)

    if entry.abi not in ("bare", "ciface"):
        raise WrongKey("abi", f"there is no abi '{entry.abi}'; {suggestion(entry.abi, ['bare', 'ciface'])}", name)
    if entry.index_bits not in (32, 64):
        raise WrongKey("index_bits", "'index_bits' must be 32 or 64", name)
    if entry.target and entry.target not in manifest.targets:
        cause = f"there is no target '{entry.target}'; {suggestion(entry.target, manifest.targets)}"
        raise WrongKey("target", cause, name)
    if code.python and entry.target not in ("", HOST):
        raise WrongKey("target", "a Python routine can only run on the host", name)
    if entry.zeroed_outputs and entry.abi != "bare":
        raise WrongKey("zeroed_outputs", "a ciface routine allocates its own outputs", name)
    if not (code.python and host_code.python) and not _IDENTIFIER.fullmatch(entry.symbol):
        cause = f'{entry.symbol!r} is not a name in C; give the function\'s name as symbol = "..."'
        raise WrongKey("symbol", cause, name) if "symbol" in given else WrongKey(name, cause)
    return entry


def _check_code(name: str, code: Code, folder: Path) -> None:
    if bool(code.python) == bool(code.sources or code.objects):
        raise WrongKey(name, f"the routine '{name}' needs either sources and objects, or python")
    if code.python and not _PYTHON_FUNCTION.fullmatch(code.python):
        raise WrongKey("python", f"write 'python' as \"module:function\", not {code.python!r}", name)
    for source in code.sources:
        if Path(source).suffix not in _SOURCE_SUFFIXES:
            raise WrongKey("sources", f"'{source}' does not end in one of {' '.join(_SOURCE_SUFFIXES)}", name)
    for key, paths in ("sources", code.sources), ("objects", code.objects), ("includes", code.includes):
        for path in paths:
            if not (os.path.isdir if key == "includes" else os.path.isfile)(folder / path):
                raise WrongKey(key, f"the routine '{name}' needs {folder / path}, which is not there", name)
    for path in code.objects:
        with suppress(OSError), (folder / path).open("rb") as file:  # the build reports a file that cannot be read
            start = file.read(18)
            if start.startswith(b"!<thin>"):
                raise WrongKey("objects", f"'{path}' is a thin archive; list its members instead", name)
            if start.startswith(b"\x7fELF") and start[16:] in (b"\3\0", b"\0\3"):
                raise WrongKey("objects", f"'{path}' is a shared library; name it and an rpath in link_flags", name)
