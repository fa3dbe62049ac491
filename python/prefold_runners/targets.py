"""The machines that routines run on, and where their tools are."""

import os
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from prefold_runners.faults import Fault

HOST = "host"
_ZIG = "ziglang"  # as a command, the compiler in the package of that name


class Target(NamedTuple):
    cc: tuple[str, ...] = ()
    cxx: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # for compiling and linking
    run: tuple[str, ...] = ()  # goes before the program and its arguments
    big_endian: bool = False


def _cross(triple: str, *flags: str, emulator: tuple[str, ...] = ()) -> Target:
    machine = triple.partition("-")[0]
    cc, cxx = ((_ZIG, language, "-target", triple) for language in ("cc", "c++"))
    return Target(cc, cxx, flags, (f"qemu-{machine}", *emulator), machine == "s390x")


BUILT_IN = {
    HOST: Target(("$CC",), ("$CXX",), ("-pthread",)),
    # qemu 7.2 crashes on the float instructions of v68.
    "hexagon": _cross("hexagon-linux-musl", "-mcpu=hexagonv67+hvxv67+hvx_length128b", emulator=("-cpu", "v67")),
    "aarch64": _cross("aarch64-linux-musl"),
    "arm": _cross("arm-linux-musleabihf"),
    "riscv64": _cross("riscv64-linux-musl"),
    "s390x": _cross("s390x-linux-musl"),
}
_VARIABLES = {"$CC": "cc", "$CXX": "c++"}


def located(command: tuple[str, ...], folder: Path) -> list[str]:
    """The command with its program's full path. A relative path starts at `folder`."""
    if not command:
        return []
    program, *rest = command
    if program == _ZIG:
        package = find_spec(_ZIG)
        if not (package and package.origin):
            raise Fault("needs a cross compiler; install it with: pip install 'prefold[cross]'")
        return [str(Path(package.origin).with_name("zig")), *rest]
    hint = "install it, or correct the manifest's [target] table"
    if program in _VARIABLES:
        hint = f"install a C and C++ compiler (on Debian: apt-get install g++), or set {program[1:]}"
        try:
            program, *first = shlex.split(os.environ.get(program[1:], "")) or [_VARIABLES[program]]
        except ValueError as error:
            raise Fault(f"cannot split {program} into words: {error}") from None
        rest = first + rest
    names = [str(folder / program) if "/" in program else program]
    if program.startswith("qemu-"):
        names, hint = [*names, f"{program}-static"], "install qemu's user mode (on Debian: apt-get install qemu-user)"
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise Fault(f"needs the program '{program}', which was not found; {hint}")
    return [os.path.abspath(found), *rest]
