"""Compiles and links runners, through a cache that is keyed by content."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from prefold_core.workers.launch import can_fork
from prefold_core.workers.progress import stage
from prefold_core.workers.serving import end_with_parent
from prefold_runners.faults import Fault, with_output
from prefold_runners.manifest import Code
from prefold_runners.targets import Target, located

_OWN = Path(__file__).absolute().parent
_CXX_SUFFIXES = ".cc", ".cpp", ".cxx"
_WRAPPED = "malloc calloc realloc free aligned_alloc memalign posix_memalign".split()
_MOST_SHOWN_BYTES = 4000


def include_folder() -> Path:
    """Where prefold_memref.h is, for building a routine outside prefold."""
    return _OWN / "include"


def cache_folder() -> Path:
    if chosen := os.environ.get("PREFOLD_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "prefold", "routines").absolute()


def _digest(parts: Iterable[str | bytes]) -> str:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(os.fsencode(part)).digest())
    return whole.hexdigest()[:40]


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _undefined(symbol: str) -> Fault:
    return Fault(f"does not define the symbol '{symbol}'; in C++ it must be extern \"C\"")


def _require_symbol(symbol: str, objects: Sequence[Path], code: Code) -> None:
    """The linker would take a function of that name from the C library instead."""
    contents = (path.read_bytes() for path in objects)
    may_define = (symbol.encode() + b"\0" in data or not data.startswith((b"\x7fELF", b"!<arch>")) for data in contents)
    has_libraries = any(flag.startswith("-l") or not flag.startswith("-") for flag in code.link_flags if flag != "-lm")
    if not (has_libraries or any(may_define)):
        raise _undefined(symbol)


class Builder:
    """For one target. Commands run in `folder`, so that a user's relative paths start at the manifest."""

    def __init__(self, name: str, target: Target, folder: Path) -> None:
        self._name, self._target, self._folder, self._cache = name, target, folder, cache_folder()
        zig_cache = os.environ.get("ZIG_GLOBAL_CACHE_DIR") or str(self._cache / "zig")
        self._environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": zig_cache, "ZIG_LOCAL_CACHE_DIR": zig_cache}
        self._compilers: dict[bool, tuple[list[str], str]] = {}
        self._objects: dict[tuple[object, ...], Path] = {}

    def runner(self, code: Code, glue: str, symbol: str, index_bits: int, allocates: bool) -> Path:
        """A program that calls the routine."""
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            objects = [self._object(self._folder / source, self._flags(code, index_bits)) for source in code.sources]
            if symbol:
                _require_symbol(symbol, [*objects, *(self._folder / path for path in code.objects)], code)
            generated = self._cached([glue], ".c", lambda path, _: path.write_text(glue))
            objects.append(self._object(generated, self._flags(Code(flags=(f"-I{_OWN}", "-fno-builtin")), index_bits)))
            objects += [self._object(_OWN / name, []) for name in ["runner.c", *["allocations.c"] * allocates]]
            return self._linked(code, objects, symbol, allocates)
        except OSError as error:
            cause = f"cannot be built: {error.strerror}: {error.filename}"
            in_cache = error.filename and Path(error.filename).is_relative_to(self._cache.parent)
            raise Fault(cause + "; set PREFOLD_CACHE to a folder that can be written" * bool(in_cache)) from None

    def headers(self, code: Code, index_bits: int) -> Iterator[tuple[Path, bool]]:
        """What the preprocessor reads, from its line markers, each with whether it is the system's."""
        for source in (self._folder / name for name in code.sources):
            compiler, _ = self._compiler(source.suffix in _CXX_SUFFIXES)
            expanded = self._checked([*compiler, *self._flags(code, index_bits), "-E", str(source)])
            is_of_system: dict[bytes, bool] = {}
            for name, flags in re.findall(rb'^# \d+ "(.*)"(.*)', expanded, re.MULTILINE):
                is_of_system.setdefault(name, b"3" in flags)  # later markers also flag the expansions of macros
            for name, flag in is_of_system.items():
                yield self._folder / os.fsdecode(name.decode("unicode_escape").encode("latin-1")), flag

    def _flags(self, code: Code, index_bits: int) -> list[str]:
        folders = [include_folder(), *(self._folder / path for path in code.includes)]
        return [f"-DPREFOLD_INDEX_BITS={index_bits}", *(f"-I{folder}" for folder in folders), *code.flags]

    def _compiler(self, is_cxx: bool) -> tuple[list[str], str]:
        """Its command, and what identifies it."""
        if is_cxx not in self._compilers:
            if is_cxx and not self._target.cxx:
                raise Fault("needs a C++ compiler; add cxx = [...] to the manifest's [target] table")
            command = located(self._target.cxx if is_cxx else self._target.cc, self._folder)
            # The version tells when a wrapper's compiler has changed, and the file when a build of it has.
            status, version = os.stat(command[0]), self._run([*command, "--version"]).stdout
            command += [*self._target.flags, "-O2"]
            self._compilers[is_cxx] = command, _digest([*command, version, f"{status.st_size} {status.st_mtime_ns}"])
        return self._compilers[is_cxx]

    def _object(self, source: Path, flags: Sequence[str]) -> Path:
        if (source, *flags) in self._objects:
            return self._objects[source, *flags]
        compiler, identity = self._compiler(source.suffix in _CXX_SUFFIXES)
        # Preprocessing finds the headers as the compiler would today, even one that now hides another.
        expanded = self._checked([*compiler, *flags, "-E", "-P", str(source)])

        def compile(path: Path, key: str) -> None:
            # The key also defeats any cache of the compiler's own.
            self._checked([*compiler, *flags, f"-DPREFOLD_BUILD=0x{key[:16]}", "-c", str(source), "-o", str(path)])

        key: list[str | bytes] = [identity, *flags, source.suffix, file_digest(source), expanded]
        # The preprocessor does not see what the assembler reads.
        reads_more = re.search(rb"\.(incbin|include)\b", expanded + source.read_bytes(), re.IGNORECASE)
        made = self._made_again(".o", compile) if reads_more else self._cached(key, ".o", compile)
        return self._objects.setdefault((source, *flags), made)

    def _linked(self, code: Code, objects: list[Path], symbol: str, allocates: bool) -> Path:
        prebuilt = [self._folder / path for path in code.objects]
        # A prebuilt object does not say its language, but one that needs the C++ library names its symbols.
        needs_cxx = any(Path(source).suffix in _CXX_SUFFIXES for source in code.sources) or any(
            re.search(rb"\0(_Z(n[wa]|N?K?St)|__cxa_|__gxx_)", path.read_bytes()) for path in prebuilt
        )
        compiler, identity = self._compiler(needs_cxx)
        flags = [*code.link_flags, "-lm", "-s", *(f"-Wl,--wrap={name}" for name in _WRAPPED if allocates)]

        def link(path: Path, key: str) -> None:
            done = self._run([*compiler, *map(str, objects + prebuilt), *flags, "-o", str(path)])
            if done.returncode:
                missing = re.search(rf"undefined (symbol: |reference to .){symbol}\b".encode(), done.stderr)
                raise _undefined(symbol) if missing else with_output("does not link:", done.stderr[:_MOST_SHOWN_BYTES])

        key: list[str | bytes] = [identity, *flags, *(path.name for path in objects), *map(file_digest, prebuilt)]
        # These flags may name libraries, whose contents we cannot see.
        return self._made_again("", link) if code.link_flags else self._cached(key, "", link)

    def _made_again(self, suffix: str, make: Callable[[Path, str], object]) -> Path:
        """For a file whose inputs are not all known. It is named after its own contents."""
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            make(made := Path(scratch, "made" + suffix), os.urandom(8).hex())
            return self._cached([file_digest(made)], suffix, lambda path, _: made.rename(path))

    def _cached(self, key: Iterable[str | bytes], suffix: str, make: Callable[[Path, str], object]) -> Path:
        """A file gets its name only when it is whole, so runs may share the cache."""
        digest = _digest(key)
        path = self._cache / (digest + suffix)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
                make(made := Path(scratch, path.name), digest)
                with made.open("rb") as file:
                    os.fsync(file.fileno())
                made.replace(path)
        return path

    def _checked(self, command: list[str]) -> bytes:
        done = self._run(command)
        if done.returncode:
            raise with_output("does not compile:", done.stderr[:_MOST_SHOWN_BYTES])
        return done.stdout

    def _run(self, command: list[str]) -> subprocess.CompletedProcess[bytes]:
        # With a function to call first, Python forks.
        pipe, guard = subprocess.PIPE, partial(end_with_parent, os.getpid()) if can_fork() else None
        with (
            subprocess.Popen(
                command, -1, None, subprocess.DEVNULL, pipe, pipe, guard, cwd=self._folder, env=self._environment
            ) as tool,
            stage(f"building for {self._name}", 0) as advance,
        ):
            while True:
                try:
                    output, errors = tool.communicate(timeout=0.25)
                    return subprocess.CompletedProcess(command, tool.returncode, output, errors)
                except subprocess.TimeoutExpired:
                    advance(0)
