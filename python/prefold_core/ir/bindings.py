"""The MLIR Python bindings in use. No other file imports a namespace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from prefold_bridge import Bridge
from prefold_core.errors import PrefoldError

DEFAULT_NAMESPACE = "torch_mlir"

# Each namespace has its own classes. Creating protocols for them would only slow the start.
if TYPE_CHECKING:
    from prefold_core.ir.protocols import Attribute as Attribute
    from prefold_core.ir.protocols import Block as Block
    from prefold_core.ir.protocols import Context as Context
    from prefold_core.ir.protocols import IrPackage
    from prefold_core.ir.protocols import Location as Location
    from prefold_core.ir.protocols import Module as Module
    from prefold_core.ir.protocols import Operation as Operation
    from prefold_core.ir.protocols import OpView as OpView
    from prefold_core.ir.protocols import Region as Region
    from prefold_core.ir.protocols import Type as Type
    from prefold_core.ir.protocols import Use as Use
    from prefold_core.ir.protocols import Value as Value
else:
    Attribute = Block = Context = Location = Module = Operation = OpView = Region = Type = Use = Value = Any

# These dialects have no registration function, but a pass that depends on one loads it.
_LOADED_BY_PASS = {"chlo": "func.func(convert-torch-to-stablehlo)", "vhlo": "stablehlo-legalize-to-vhlo"}


class Bindings:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.ir: IrPackage = self.module("ir")
        self._extension = self.module("_mlir_libs._mlir")
        self.bridge = Bridge(self._extension.__file__)

    def __reduce__(self) -> tuple[Callable[[str], "Bindings"], tuple[str]]:
        return load_bindings, (self.namespace,)

    def module(self, name: str) -> Any:
        return import_module(f"{self.namespace}.{name}")

    def optional_module(self, name: str) -> Any:
        try:
            return self.module(name)
        except ModuleNotFoundError:
            return None

    @contextmanager
    def without_op_classes(self) -> Iterator[None]:
        """Stops the whole process from importing each dialect's Python classes, which prefold never uses."""
        registry = self._extension.globals
        searched, registry.dialect_search_modules = list(registry.dialect_search_modules), []
        try:
            yield
        finally:
            registry.dialect_search_modules = searched

    def new_context(self) -> Context:
        with self.ir.Context() as context:
            context.enable_multithreading(False)  # a fork would not inherit the threads
            context.allow_unregistered_dialects = True
            self.bridge.call_with_context("torchMlirRegisterAllDialects", context)
            if stablehlo := self.optional_module("_mlir_libs._stablehlo"):
                stablehlo.register_dialect(context)
                stablehlo.register_interpreter_dialect(context)
            return context

    @contextmanager
    def context(self) -> Iterator[Context]:
        """A fresh context, as resource names are unique only within one."""
        with self.new_context() as context, self.ir.Location.unknown():
            yield context

    @cached_property
    def with_jit(self) -> "Bindings":
        """These, or the default bindings if these cannot compile."""
        return self if self.optional_module("_mlir_libs._mlirExecutionEngine") else load_bindings(DEFAULT_NAMESPACE)

    def load_rare_dialects(self, wanted: Callable[[str], bool]) -> None:
        for dialect, pipeline in _LOADED_BY_PASS.items():
            if wanted(dialect):
                self.run_passes(pipeline, self.ir.Module.create())

    def run_passes(self, pipeline: str, module: Module) -> None:
        _register_passes(self)
        self.module("passmanager").PassManager.parse(f"builtin.module({pipeline})", module.context).run(
            module.operation
        )


@cache
def _register_passes(bindings: Bindings) -> None:
    bindings.optional_module("_mlir_libs._torchMlir")
    if stablehlo := bindings.optional_module("_mlir_libs._stablehlo"):
        stablehlo.register_stablehlo_passes()


def bindings_of(ir_object: Module | OpView) -> Bindings:
    """The bindings that a module or an op comes from."""
    return _bindings_in(type(ir_object.operation).__module__)


@cache
def _bindings_in(extension: str) -> Bindings:
    return load_bindings(extension.partition("._mlir_libs")[0])


@cache
def load_bindings(namespace: str) -> Bindings:
    try:
        bindings = Bindings(namespace)
    except (AttributeError, ImportError, RuntimeError, TypeError, ValueError) as error:
        raise PrefoldError("prefold", f"cannot load the MLIR bindings '{namespace}': {error}") from None
    if not bindings.bridge.has_c_api():
        advice = "write the module to a file as text, and fold that with the default bindings (prefold.fold_file)"
        raise PrefoldError("prefold", f"the bindings '{namespace}' hide the C API of MLIR that prefold needs; {advice}")
    return bindings
