"""Decorators that compile kernels. Every kernel releases the GIL."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from kmresearch.engine.runtime.cache import KernelCache

type Kernel = Any  # A Numba dispatcher.

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Numba's reference counts are atomic, so threads that share an array would contend for its count.
_NONALLOCATING_OPTIONS: dict[str, Any] = _OPTIONS | {"_nrt": False}
_INTERNAL_OPTIONS: dict[str, Any] = _NONALLOCATING_OPTIONS | {"no_cpython_wrapper": True}


def _compile_cached(function: Callable, options: dict[str, Any]) -> Kernel:
    compiled: Kernel = numba.njit(**options)(function)
    # Without a writable cache directory, each process compiles the kernel.
    with contextlib.suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return compiled


def kernel(function: Callable) -> Kernel:
    """Compile a function that Python calls. It may call kernels of its package and the engine."""
    return _compile_cached(function, _OPTIONS)


def nonallocating_kernel(function: Callable) -> Kernel:
    """Like `kernel`, for code that allocates nothing. It compiles and runs faster."""
    return _compile_cached(function, _NONALLOCATING_OPTIONS)


def internal_kernel(function: Callable) -> Kernel:
    """Compile a function that only kernels call, and that allocates nothing."""
    return numba.njit(**_INTERNAL_OPTIONS)(function)


def inline_kernel(function: Callable) -> Kernel:
    """Like `internal_kernel`, and always inlined."""
    return numba.njit(**_INTERNAL_OPTIONS, forceinline=True)(function)


def expanded_kernel(function: Callable) -> Kernel:
    """Like `inline_kernel`, but expanded in the caller before compilation.

    Numba compiles each kernel together with all that it calls. This avoids repeating that work for
    a short function that calls large kernels.
    """
    return numba.njit(**_INTERNAL_OPTIONS, inline="always")(function)


def generic_kernel(function: Callable, *, inline: bool = False) -> Kernel:
    """`functools.singledispatch` for kernels, on the named tuple class of the first argument.

    Dispatch happens at compile time, so an unused variant is never compiled.
    """
    variants = functools.singledispatch(function)
    options: Any = _INTERNAL_OPTIONS | {"forceinline": inline}

    @overload(variants, jit_options=options, strict=False)
    def select_variant(*types: numba.types.Type) -> Callable:
        return variants.dispatch(getattr(types[0], "instance_class", np.ndarray))

    return variants


def inline_generic_kernel(function: Callable) -> Kernel:
    """Like `generic_kernel`, and always inlined."""
    return generic_kernel(function, inline=True)


def as_readonly(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only inputs share one compiled kernel."""
    view: Any = array.view()
    view.setflags(False)  # The `write` flag. A keyword argument would double the call's cost.
    return view
