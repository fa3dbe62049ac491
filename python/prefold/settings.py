"""The options, declared once. The command's flags and the keywords of the API are made from these fields."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

if TYPE_CHECKING:
    from prefold_core.policy.settings import Policy

FilePath = str | os.PathLike[str]
WHAT, WEIGHTS, CHECKING, ENVIRONMENT = "what to fold", "where weights are", "checking", "environment"
AS_IN_MLIR_OPT = "as in mlir-opt, with one dash or two"
GROUPS = WHAT, WEIGHTS, CHECKING, ENVIRONMENT, AS_IN_MLIR_OPT


class Flag(NamedTuple):
    """How the command spells a setting."""

    group: str
    help: str
    metavar: str | None = None  # None for a switch, and "N" for a number
    prefix: str = ""
    repeats: bool = False


def _flag(default: object, *spelling: Any, **more: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(*spelling, **more)})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PassSettings:
    """What every interface takes."""

    passes: str | Sequence[str] = _flag(
        ("fold", "simplify"),
        WHAT,
        "fold,simplify (the default), hoist, eval-globals, resolve-dims, cancel-pairs, narrow",
        "A,B",
    )
    policy: "Policy | FilePath" = _flag(
        "default", WHAT, "default, small, keep-layout, all, or a file", "NAME|FILE.toml"
    )
    routines: FilePath | None = _flag(
        None, WHAT, "a manifest of outside code that calls may be folded with", "FILE.toml"
    )
    run_on: str | None = _flag(
        None, WHAT, "where routines run (default: their target, if they name one)", "host|target|both"
    )
    parameters: FilePath | Sequence[FilePath] = _flag(
        (), WEIGHTS, "a safetensors file or index, or GGUF; may be repeated", "FILE", repeats=True
    )
    parameter_scope: str | None = _flag(
        None, WEIGHTS, "which scope of IREE's named parameters those files hold", "NAME"
    )
    outline_constants: bool = _flag(False, WEIGHTS, "store every large constant as a resource")
    inline_constants: bool = _flag(False, WEIGHTS, "store no constant as a resource")
    alignment: int = _flag(16, WEIGHTS, "least alignment of new resources, a power of two (default: 16)", "N")
    verify: bool = _flag(
        False, CHECKING, "compute each folded tree again, with its dialect's reference if there is one"
    )
    jobs: int | None = _flag(None, ENVIRONMENT, "threads to use (default: one for each core)", "N")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RunSettings(PassSettings):
    """What a call that runs at once takes."""

    dry_run: bool = _flag(False, CHECKING, "print what would be folded and why not; write no module")


@dataclass(frozen=True, eq=False, repr=False)
class ModuleSettings(RunSettings):
    """What `fold` takes."""

    module: Any


@dataclass(frozen=True, eq=False, repr=False)
class FileSettings(RunSettings):
    """What `fold_file` and the command take."""

    input: FilePath
    output: FilePath = "-"
    _: KW_ONLY
    export_parameters: FilePath | None = _flag(
        None, WEIGHTS, "write large weights to this new .safetensors or .gguf pack", "FILE"
    )
    report: FilePath | None = _flag(None, CHECKING, "write every decision to this .json or .html file", "FILE")
    scheduler: str | None = _flag(
        None, ENVIRONMENT, "a Dask scheduler whose workers share this machine's files", "ADDRESS"
    )
    bindings: str = _flag(
        "torch_mlir", ENVIRONMENT, "the MLIR Python bindings to use (default: torch_mlir)", "NAMESPACE"
    )
    depfile: FilePath | None = _flag(None, ENVIRONMENT, "write a Make rule that names every file that was read", "FILE")
    emit_bytecode: bool = _flag(False, AS_IN_MLIR_OPT, "write bytecode; an output named *.mlirbc implies it")
    split_input_file: bool = _flag(False, AS_IN_MLIR_OPT, "fold each part between '// -----' markers on its own")
    print_debuginfo: bool = _flag(False, AS_IN_MLIR_OPT, "print locations in text", prefix="mlir-")
    print_op_generic: bool = _flag(False, AS_IN_MLIR_OPT, "print ops in generic form", prefix="mlir-")
    elide_resource_strings_if_larger: int | None = _flag(
        None, AS_IN_MLIR_OPT, "leave out of text the resources of over N characters", "N", prefix="mlir-"
    )


Arguments = ParamSpec("Arguments")
Settings = TypeVar("Settings")
Returned = TypeVar("Returned")


def taking(
    settings: Callable[Arguments, Settings],
) -> Callable[[Callable[[Settings], Returned]], Callable[Arguments, Returned]]:
    """Makes a function of some settings take their fields as its own arguments."""

    def decorate(function: Callable[[Settings], Returned]) -> Callable[Arguments, Returned]:
        @wraps(function)
        def public(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
            return function(settings(*arguments, **keywords))

        returned = function.__annotations__["return"]
        vars(public)["__signature__"] = inspect.signature(settings).replace(return_annotation=returned)
        return public

    return decorate
