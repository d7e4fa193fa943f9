"""Bounds on squared distances from int16 dot products, vectorized across centers.

Rows and centers are scaled to a fixed norm and rounded to int16 codes. These take half the memory
of float32, and x86 multiplies them twice as fast.
"""

import math
from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import Centers
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, multiply_add_int16, round_up
from kmresearch.engine.runtime.simd import PRODUCTS_PER_LANE as PAIR
from kmresearch.engine.strategy import EPSILON, estimate_origin
from kmresearch.engine.types import FloatArray, IndexArray, SimdVector

CODE_NORM = 32000.0  # The largest round norm for which a dot product fits int32.
CODE_LANES = LANES * PAIR
BLOCK_ROWS = 8  # Rows multiplied together.
OVERFLOWED = -1.6e38  # Squared norm stored for a vector that overflows float32; it voids any bound.


class Quantized(NamedTuple):
    """Vectors minus the origin."""

    codes: IndexArray
    norms: FloatArray
    squared_norms: FloatArray  # Rounded down.


class Codebook(NamedTuple):
    centers: Quantized
    packed: IndexArray  # The centers' codes as (k / LANES, d / PAIR, LANES, PAIR).
    max_error: int  # Of a dot product of two codes.
    origin: FloatArray


def allocate_quantized(count: int, width: int) -> Quantized:
    norms, squared_norms = np.zeros(count, np.float32), np.zeros(count, np.float32)
    return Quantized(allocate_aligned((count, width), np.int16), norms, squared_norms)


def create_codebook(X: FloatArray, centers: FloatArray) -> Codebook:
    k, d = round_up(len(centers)), X.shape[1]
    quantized = allocate_quantized(k, round_up(d, CODE_LANES))
    quantized.squared_norms[len(centers) :] = np.inf
    # Rounding changes each coordinate of a code by at most 0.5.
    max_error = 1.02 * CODE_NORM * math.sqrt(d) + d + (d / LANES + 32) * EPSILON * CODE_NORM**2
    packed = allocate_aligned((k // LANES, round_up(d, PAIR) // PAIR, LANES, PAIR), np.int16)
    return Codebook(quantized, packed, int(max_error), estimate_origin(centers, X.dtype))


@inline_kernel
def _store_norm(target: Quantized, index: int, squared_norm: float, term_count: int) -> float:
    """Store a vector's norm, and return the factor that scales it to `CODE_NORM`."""
    if not squared_norm < 1e36:
        target.norms[index], target.squared_norms[index] = 0, OVERFLOWED
        return 0.0
    target.norms[index] = math.sqrt(max(squared_norm, 1e-30))
    target.squared_norms[index] = squared_norm * (1 - (term_count + 32) * EPSILON) - 1e-30
    return CODE_NORM / target.norms[index]


@inline_kernel
def _load_centered(X: FloatArray, row: int, origin: FloatArray, column: int) -> SimdVector:
    d = origin.size
    values = simd.load_partial(X, row * d + column, d - column, LANES)
    shift = simd.convert(simd.load_partial(origin, column, d - column, LANES), X.dtype)
    return simd.convert(values - shift, np.float32)


@internal_kernel
def quantize_row(
    X: FloatArray, row: int, origin: FloatArray, target: Quantized, index: int
) -> None:
    """Store the code and norm of `X[row] - origin` at `index` in `target`."""
    sums = simd.broadcast(np.float32(0), LANES)
    for column in range(0, origin.size, LANES):
        values = _load_centered(X, row, origin, column)
        sums = simd.fma(values, values, sums)
    scale = _store_norm(target, index, simd.reduce_sum(sums), origin.size // LANES)
    for column in range(0, origin.size if scale else 0, LANES):
        code = simd.convert(_load_centered(X, row, origin, column) * scale, np.int16)
        simd.store(target.codes, index * target.codes.shape[1] + column, code)


@inline_kernel
def quantize_center(codebook: Codebook, centers: Centers, center: int) -> None:
    """Update one center's code and its packed copy."""
    quantize_row(centers.points, center, codebook.origin, codebook.centers, center)
    codes, step_count = codebook.centers.codes, codebook.packed.shape[1]
    for step in range(step_count):
        pair = simd.load(codes, center * codes.shape[1] + step * PAIR, PAIR)
        offset = (center // LANES * step_count + step) * CODE_LANES + center % LANES * PAIR
        simd.store(codebook.packed, offset, pair)


@inline_kernel
def compute_upper_bound(codebook: Codebook, rows: Quantized, index: int, center: int) -> float:
    """Return an upper bound on the squared distance from a quantized row to a center."""
    width, sums = rows.codes.shape[1], simd.broadcast(np.int32(0), LANES)
    for column in range(0, width, CODE_LANES):
        center_code = simd.load(codebook.centers.codes, center * width + column, CODE_LANES)
        row_code = simd.load(rows.codes, index * width + column, CODE_LANES)
        sums = multiply_add_int16(sums, center_code, row_code)
    product = simd.reduce_sum(simd.convert(sums, np.float32)) - codebook.max_error
    a, b = np.float64(rows.norms[index]), np.float64(codebook.centers.norms[center])
    squared_norms = (a * a + b * b) * (1 + (width // LANES + 32) * EPSILON)
    return squared_norms - a * b * product * (2 / CODE_NORM**2) if a * b > 0 else np.inf


@inline_kernel
def derive_upper_bound(
    codebook: Codebook, rows: Quantized, index: int, center: int, lower_bound: float
) -> float:
    """Return an upper bound on a squared distance, given that of `compute_lower_bounds`."""
    a, b = np.float64(rows.norms[index]), np.float64(codebook.centers.norms[center])
    rounding_error = (a * a + b * b) * 3 * (rows.codes.shape[1] // LANES + 32) * EPSILON + 1e-29
    upper_bound = lower_bound + a * b * codebook.max_error * (4 / CODE_NORM**2) + rounding_error
    return upper_bound if a * b > 0 else np.inf


@inline_kernel
def _convert_to_bounds(
    centers: Quantized, first: int, rows: Quantized, index: int, products: SimdVector
) -> SimdVector:
    """Convert overestimated dot products to lower bounds, which can be negative."""
    scales = simd.load(centers.norms, first, LANES) * np.float32(-2 / CODE_NORM**2)
    squared_norms = simd.load(centers.squared_norms, first, LANES) + rows.squared_norms[index]
    return simd.fma(simd.convert(products, np.float32) * scales, rows.norms[index], squared_norms)


@internal_kernel
def compute_lower_bounds(
    codebook: Codebook,
    rows: Quantized,
    indices: IndexArray,
    slots: IndexArray,
    first: int,
    out: FloatArray,
) -> None:
    """Set `out[slot, first : first + LANES]` to lower bounds on squared distances.

    `slots` ends with `BLOCK_ROWS - 1` entries of padding. A slot's row is at `indices[slot]`.
    """
    packed, codes = codebook.packed, rows.codes
    width, step_count = codes.shape[1], packed.shape[1]
    for start in range(0, slots.size - BLOCK_ROWS + 1, BLOCK_ROWS):
        a = b = c = d = e = f = g = h = simd.broadcast(np.int32(codebook.max_error), LANES)
        block = slots[start:]
        low = indices[block[0]], indices[block[1]], indices[block[2]], indices[block[3]]
        high = indices[block[4]], indices[block[5]], indices[block[6]], indices[block[7]]
        for step in range(step_count):
            panel = simd.load(packed, (first // LANES * step_count + step) * CODE_LANES, CODE_LANES)
            column = step * PAIR
            a = multiply_add_int16(a, panel, simd.load(codes, low[0] * width + column, PAIR))
            b = multiply_add_int16(b, panel, simd.load(codes, low[1] * width + column, PAIR))
            c = multiply_add_int16(c, panel, simd.load(codes, low[2] * width + column, PAIR))
            d = multiply_add_int16(d, panel, simd.load(codes, low[3] * width + column, PAIR))
            e = multiply_add_int16(e, panel, simd.load(codes, high[0] * width + column, PAIR))
            f = multiply_add_int16(f, panel, simd.load(codes, high[1] * width + column, PAIR))
            g = multiply_add_int16(g, panel, simd.load(codes, high[2] * width + column, PAIR))
            h = multiply_add_int16(h, panel, simd.load(codes, high[3] * width + column, PAIR))
        products = a, b, c, d, e, f, g, h
        for position in range(BLOCK_ROWS):
            slot = block[position]
            bounds = _convert_to_bounds(
                codebook.centers, first, rows, indices[slot], products[position]
            )
            simd.store(out, slot * out.shape[1] + first, bounds)
