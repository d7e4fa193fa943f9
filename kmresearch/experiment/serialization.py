"""Pickle a method for worker processes.

User code is embedded in the pickle as it is in memory. Installed code is pickled by name, and the
worker imports it from disk. `fingerprint` follows the same rule.
"""

import ctypes
import functools
import io
import sys
import sysconfig
import typing
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from operator import attrgetter, getitem
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import _dynamic_class_reduce
from numba.core.serialize import ReduceMixin

from kmresearch.experiment.runs import LIBRARY_DIRECTORY, Method
from kmresearch.init import METHODS

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def serialize_method(name: str, function: Callable) -> Method:
    """Pickle `function`, with the user's modules embedded if they can be."""
    for embeds_modules in (True, False):
        try:
            MethodPickler(buffer := io.BytesIO(), embeds_modules).dump(function)
            return Method(name, buffer.getvalue(), not _is_built_in(function), embeds_modules)
        except Exception as error:  # such as a lock, which an imported module can create again
            cause = error
    raise TypeError(
        f"Method {name!r} cannot be sent to a worker process ({cause}). "
        "Create that object inside the function, or move both to a module."
    ) from cause


def _is_built_in(function: Callable) -> bool:
    """Return whether `function` is one of the library's methods, with at most scalar options."""
    if type(function) is functools.partial and not function.args:
        is_scalar = all(isinstance(v, str | Number | None) for v in function.keywords.values())
        return is_scalar and _is_built_in(function.func)
    is_registered = any(function is method for method in METHODS.values())
    return is_registered and function.__module__.startswith("kmresearch.")


def is_user_file(path: Path) -> bool:
    """Return whether `path` is outside site-packages, the standard library and this library."""
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_installed or {LIBRARY_DIRECTORY, _STANDARD_LIBRARY} & set(path.parents))


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


class MethodPickler(cloudpickle.Pickler):
    """Embeds `__main__` and, if `embeds_modules`, the user's other modules."""

    def __init__(self, file: io.BytesIO, embeds_modules: bool) -> None:
        super().__init__(file)
        self.embeds_modules = embeds_modules

    def is_embedded(self, module: ModuleType | None) -> bool:
        """Return whether the contents of `module` are pickled by value."""
        if module is None or module.__name__ == "__main__" or module.__name__ not in sys.modules:
            return True
        files = [vars(module).get("__file__") or "", *vars(module).get("__path__", ())]
        is_python = files[0].endswith(".py") or not files[0]
        is_user_module = any(file and is_user_file(Path(file)) for file in files)
        return self.embeds_modules and is_python and is_user_module

    def is_importable(self, value: Any) -> bool:
        """Return whether a worker gets `value`, a module or a named object, by an import."""
        if isinstance(value, ModuleType):
            return not self.is_embedded(value)
        with suppress(AttributeError):
            module = sys.modules.get(value.__module__)
            return not self.is_embedded(module) and attrgetter(value.__qualname__)(module) is value
        return False

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and not self.is_importable(value):
            _resolve_globals(value)
            # cloudpickle would evaluate deferred annotations, which may use undefined names.
            copy = FunctionType(value.__code__, value.__globals__, closure=value.__closure__)
            for name in ("name", "qualname", "module", "doc", "dict", "defaults", "kwdefaults"):
                setattr(copy, f"__{name}__", getattr(value, f"__{name}__"))
            copy.__annotations__ = get_annotations(value, format=Format.STRING)
            return super().reducer_override(copy)
        if isinstance(value, type) and self.is_embedded(sys.modules.get(value.__module__)):
            return _dynamic_class_reduce(value)
        return self.reduce_object(value) or super().reducer_override(value)

    def reduce_object(self, value: Any) -> tuple | str | None:
        """Reduce the objects that cloudpickle refuses, or pickles so that a worker cannot load."""
        match value:
            case LazyImportType() if (resolved := resolve_import(value)) is not value:
                return getitem, ([resolved], 0)
            case LazyImportType():
                return _create_lazy_import, (repr(value).split("'")[1],)
            case ctypes.CDLL():
                raise TypeError(f"it uses the C library {value._name}")
            case ModuleType() if self.is_embedded(value):
                state = {k: v for k, v in vars(value).items() if k != "__builtins__"}
                return ModuleType, (value.__name__,), state
            case ReduceMixin() | functools._lru_cache_wrapper() if self.is_importable(value):
                return value.__qualname__  # type: ignore[union-attr]
            case ReduceMixin():  # Numba would use its own pickler, which embeds no modules
                return _call_with_keywords, (value._reduce_class()._rebuild, value._reduce_states())
            case functools._lru_cache_wrapper():
                return _create_cached_function, (value.__wrapped__, value.cache_parameters())
            case typing.TypeAliasType() if isinstance(value.evaluate_value, FunctionType):
                parameters = [parameter.__name__ for parameter in value.__type_params__]
                return _create_type_alias, (value.__name__, parameters, value.evaluate_value)
            case typing.TypeVar() | typing.ParamSpec() | typing.TypeVarTuple():
                return type(value), (value.__name__,)
            case ForwardRef():
                return type(value), (value.__forward_arg__,)
            case typing.NewType() if not self.is_importable(value):
                return type(value), (value.__name__, value.__supertype__)
            case sentinel() if self.is_embedded(sys.modules.get(value.__module__)):
                return type(value), (value.__name__,)
        return None


def resolve_import(value: object) -> object:
    """Return the target of a lazy import. One that fails stays lazy, and raises when it is used."""
    with suppress(ImportError):
        return value.resolve() if isinstance(value, LazyImportType) else value
    return value


def _resolve_globals(function: FunctionType) -> None:
    """Execute the lazy imports that `function` uses, so that cloudpickle finds the submodules."""
    names = {name for code in walk_code(function.__code__) for name in code.co_names}
    for name in names & function.__globals__.keys():
        function.__globals__[name] = value = resolve_import(function.__globals__[name])
        if isinstance(value, ModuleType):
            for pending in list(sys.lazy_modules):
                path = pending.removeprefix(value.__name__ + ".")
                if path != pending and set(path.split(".")) <= names:
                    with suppress(AttributeError, ImportError):
                        attrgetter(path)(value)


def _create_lazy_import(name: str) -> object:
    exec(f"lazy import {name} as value", namespace := dict[str, object]())
    return namespace["value"]


def _create_type_alias(name: str, parameters: list[str], evaluate: Callable) -> object:
    brackets = f"[{', '.join(parameters)}]" if parameters else ""
    exec(f"type {name}{brackets} = evaluate(1)", namespace := {"evaluate": evaluate})
    return namespace[name]


def _create_cached_function(function: Callable, options: dict[str, Any]) -> Callable:
    return functools.lru_cache(**options)(function)


def _call_with_keywords(function: Callable, keywords: dict[str, object]) -> object:
    return function(**keywords)
