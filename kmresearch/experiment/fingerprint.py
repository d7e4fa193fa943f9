"""Digests of the code and data that a run uses, which decide whether a saved run is reused.

What a worker receives by value is hashed from memory, and what it imports is hashed from disk. The
pickle itself cannot be hashed: it holds line numbers, docstrings and per-process identifiers.
"""

import dis
import inspect
import io
import os
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from importlib.machinery import SourceFileLoader
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from numba.core.serialize import ReduceMixin

from kmresearch.experiment.runs import LIBRARY_DIRECTORY, NUMERIC_PACKAGES
from kmresearch.experiment.serialization import (
    MethodPickler,
    is_user_file,
    resolve_import,
    walk_code,
)

# Attributes of modules and classes that do not affect behavior.
_TEXT_METADATA = ("__doc__", "__firstlineno__")
_METADATA = frozenset((
    *_TEXT_METADATA, "__annotations__", "__annotations_cache__", "__annotate__",
    "__annotate_func__", "__conditional_annotations__", "__slotnames__", "_abc_impl", "__file__",
    "__builtins__", "__cached__", "__path__", "__spec__", "__loader__", "__warningregistry__",
))  # fmt: skip
_IMMUTABLE_TYPE_FLAG = 1 << 8  # set on classes that are written in C


def compute_fingerprint(value: object, embeds_modules: bool = True) -> tuple[str, frozenset[str]]:
    """Return the digest of all that `value` refers to, and the packages that a worker imports."""
    hasher = _Hasher(io.BytesIO(), embeds_modules)
    try:
        return hasher.hash_value(value).hex()[:20], frozenset(hasher.packages)
    except Exception:  # an unreadable value must never match a saved run
        return os.urandom(10).hex(), frozenset()


def hash_packages(names: Iterable[str]) -> str:
    """Hash the files of this library, of the top-level packages `names`, and of user imports."""
    contents: dict[str, object] = {name: version(name) for name in NUMERIC_PACKAGES}
    pending = {"kmresearch", *names}
    while pending := pending - contents.keys():
        name = pending.pop()
        contents[name] = files = list[object]()
        for path in _list_package_files(name):
            if path.suffix != ".py":
                files.append(path.read_bytes() if is_user_file(path) else path.stat().st_size)
            elif not is_user_file(path):
                files.append(path.read_bytes())
            else:
                try:  # as an import would, this may read cached bytecode
                    code = SourceFileLoader(name, str(path)).get_code(name)
                except SyntaxError:  # no run that succeeds imports this file
                    continue
                files.append(code)
                pending.update(_list_imports(code) if code else ())
    return compute_fingerprint([sys.version_info[:2], sorted(contents.items())])[0]


def _list_package_files(name: str) -> list[Path]:
    """Return the source and extension files of a package, unless it is missing or standard."""
    if not name.isidentifier() or name == "__main__" or not (spec := find_spec(name)):
        return []
    paths = {Path(spec.origin)} if spec.has_location and spec.origin else set()
    if name in sys.stdlib_module_names and not any(map(is_user_file, paths)):
        return []
    for directory in spec.submodule_search_locations or ():
        for root, subdirectories, files in Path(directory).walk():
            excluded = {"__pycache__", "tests", "plot" if root == LIBRARY_DIRECTORY else ""}
            subdirectories[:] = set(filter(str.isidentifier, subdirectories)) - excluded
            paths.update(root / file for file in files if file.endswith((".py", ".so", ".pyd")))
    return sorted(paths)


def _list_imports(code: CodeType, package: str = "") -> Iterator[str]:
    """Yield the top-level names that `code` may import. Relative imports refer to `package`."""
    for nested in walk_code(code):
        instructions = _list_instructions(nested)
        is_dynamic = not {"import_module", "__import__"}.isdisjoint(nested.co_names)
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level = instructions[index - 2].argval
                yield (package if level else instruction.argval).partition(".")[0]
            elif is_dynamic and instruction.opname == "LOAD_CONST":
                yield str(instruction.argval).partition(".")[0]


def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    """Disassemble `code`, without padding and without stores of docstrings and line numbers."""
    instructions: list[dis.Instruction] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_NAME" and instruction.argval in _TEXT_METADATA:
            instructions.pop()
        elif instruction.opname not in ("EXTENDED_ARG", "NOP"):
            instructions.append(instruction)
    return instructions


def _normalize_code(code: CodeType) -> list[object]:
    """Describe `code` without the table indices and offsets that a docstring would shift."""
    instructions = _list_instructions(code)
    get_index = partial(bisect_left, [instruction.offset for instruction in instructions])
    operations = [
        (i.opname, get_index(i.argval) if i.opcode in dis.hasjump else i.argrepr or i.arg)
        for i in instructions
        if i.opcode not in dis.hasconst
    ]
    constants = [(n, i.argval) for n, i in enumerate(instructions) if i.opcode in dis.hasconst]
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    handlers = [get_index(offset) for entry in entries for offset in entry[:3]]
    signature = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    flags = code.co_flags & ~inspect.CO_HAS_DOCSTRING
    return [repr((operations, handlers, signature, flags)), constants]


class _Hasher(MethodPickler):
    """Hashes the objects that the pickler would embed, and collects the `packages` of the rest."""

    def __init__(self, file: io.BytesIO, embeds_modules: bool) -> None:
        super().__init__(file, embeds_modules)
        self.packages: set[str] = set()
        self.digests: dict[int, tuple[object, bytes]] = {}  # holds each value, so ids stay unique

    def hash_value(self, value: Any, depth: int = 0) -> bytes:
        """Return the SHA-256 digest of `value`. A cyclic reference hashes as its target's depth."""
        if type(value) in (str, bytes, int, float, complex, bool, type(None)):
            return sha256(value if type(value) is bytes else ascii([value]).encode()).digest()
        if id(value) not in self.digests:
            self.digests[id(value)] = value, b"cycle %d" % depth
            state = sha256(type(value).__name__.encode())
            if type(value) is np.ndarray and not value.dtype.hasobject:
                state.update(f"{value.dtype} {value.shape}".encode())
                state.update(value.ravel().view(np.uint8).data)
            else:
                parts = [self.hash_value(part, depth + 1) for part in self._decompose_value(value)]
                state.update(b"".join(sorted(parts) if type(value) in (set, frozenset) else parts))
            self.digests[id(value)] = value, state.digest()
        return self.digests[id(value)][1]

    def _decompose_value(self, value: Any) -> Iterable[object]:
        """Return the values that determine the behavior of `value`."""
        if type(value) in (list, tuple, set, frozenset):
            return value
        if type(value) in (dict, MappingProxyType):
            return [(k, resolve_import(v)) for k, v in value.items() if k not in _METADATA]
        match value:
            case CodeType():
                return _normalize_code(value)
            case ModuleType() if self.is_importable(value):
                return self._add_import(value.__name__)
            case FunctionType() | type() if self.is_importable(value):
                return self._add_import(value.__module__, value.__qualname__)
            case type() if value.__flags__ & _IMMUTABLE_TYPE_FLAG:
                return self._add_import(value.__module__, value.__qualname__)
            case type():
                return value.__qualname__, value.__bases__, type(value), vars(value)
            case FunctionType():
                code, namespace = value.__code__, value.__globals__
                self.packages.update(_list_imports(code, namespace.get("__package__") or ""))
                used_globals = [
                    (instruction.argval, resolve_import(namespace[instruction.argval]))
                    for nested in walk_code(code)
                    for instruction in dis.get_instructions(nested)
                    if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
                    and instruction.argval in namespace
                ]
                defaults = value.__defaults__, value.__kwdefaults__
                return code, defaults, vars(value), value.__closure__, used_globals
            case property():
                return value.fget, value.fset, value.fdel
        reducer = self.dispatch_table.get(type(value), lambda value: value.__reduce_ex__(4))
        reduced = self.reduce_object(value) or reducer(value)
        if isinstance(reduced, str):  # pickled by name
            return self._add_import(getattr(value, "__module__", None) or "builtins", reduced)
        if isinstance(value, ReduceMixin):
            reduced[1][1].pop("uuid", None)  # differs in each process
        return [list(item) if isinstance(item, Iterator) else item for item in reduced]

    def _add_import(self, module: str, name: str = "") -> tuple[str, str]:
        self.packages.add(module.partition(".")[0])
        return module, name
