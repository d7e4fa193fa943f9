"""Type aliases for arrays, shared by Python functions and kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating]
type IndexArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool_]
# Positive float64 weights of shape (n,), or None for unit weights.
type Weights = FloatArray | None
type Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None

# SciPy, Numba and LLVM provide no static types for these, so the alias documents the contract.
# A C-contiguous float32 or float64 array of shape (n, d), or a canonical CSR matrix.
type Matrix = Any
# A `Matrix` as passed to kernels: see `rows.as_rows`.
type KernelRows = Any
# A SIMD vector: see `runtime.simd`.
type SimdVector = Any
# One element of a structured array, whose fields a kernel reads and writes as attributes.
type Record = Any
