"""The spatial initializer on blocks. It selects the same rows as `init.spatial`."""

import numpy as np

from kmresearch.distributed.block import Block
from kmresearch.distributed.collection import BlockCollection
from kmresearch.engine import compute_distances_to_point
from kmresearch.engine.runtime.jit import as_readonly, nonallocating_kernel
from kmresearch.engine.state import UNIT_WEIGHTS
from kmresearch.engine.types import FloatArray, IndexArray
from kmresearch.init.base import pad_centers
from kmresearch.init.spatial import get_median_rank, is_in_ring, relax_spacing


def select_spatial(blocks: BlockCollection, k: int, rng: np.random.Generator) -> FloatArray:
    """Select the median, then one center per read. `d` and `m` are the paper's d and M."""
    centers = _compute_median(blocks)[None]
    d, m = np.sqrt(max(blocks.map_blocks(_compute_max_error, centers))), float(k)
    for ring_only in True, False:
        while len(centers) < k:
            # The first block with an admissible row at the lowest M has the first such row of X.
            candidates = blocks.map_blocks(_find_admissible_row, centers, d, m, ring_only)
            lowest_m, row = min(candidates, key=lambda candidate: candidate[0])
            if row is None:
                break
            centers, m = np.vstack([centers, row]), lowest_m
    return pad_centers(centers, k)  # Padded only if every row equals a center.


def _compute_max_error(block: Block, centers: FloatArray) -> float:
    return float(block.compute_errors(centers).max())


def _find_admissible_row(
    block: Block, centers: FloatArray, d: float, m: float, ring_only: bool
) -> tuple[float, FloatArray | None]:
    """Return the lowest M from `m` at which a row is admissible, and the first such row."""
    distances = np.sqrt(block.compute_errors(centers))
    if ring_only:
        distances *= is_in_ring(compute_distances_to_point(block.X, centers[0]), d)
    if not distances.any():
        return np.inf, None
    m, spacing = relax_spacing(distances.max(), 3 * d, m)
    return m, block.X[np.argmax(distances >= spacing)].copy()


def _compute_median(blocks: BlockCollection) -> FloatArray:
    """Return each column's exact median by radix selection, one byte per read."""
    bit_count, prefixes = 8 * blocks.dtype.itemsize, np.zeros(blocks.d, np.uint64)
    rank = get_median_rank(float(blocks.masses.sum()), blocks.has_integer_weights)
    ranks = np.full(blocks.d, rank, float)
    for shift in range(bit_count - 8, -1, -8):
        histograms = blocks.sum_blocks(_compute_histograms, prefixes.copy(), shift)
        for column, masses in enumerate(histograms):
            cumulative = np.append(0, masses.cumsum())
            # Rounding can put a fractional rank just beyond the last row.
            byte = min(cumulative.searchsorted(ranks[column]) - 1, np.flatnonzero(masses)[-1])
            ranks[column] -= cumulative[byte]
            prefixes[column] = int(prefixes[column]) << 8 | int(byte)
    sign_bit = 1 << (bit_count - 1)
    bits = [key ^ (sign_bit if key & sign_bit else 2 * sign_bit - 1) for key in prefixes.tolist()]
    return np.array(bits, f"u{blocks.dtype.itemsize}").view(blocks.dtype)


def _compute_histograms(block: Block, prefixes: IndexArray, shift: int) -> FloatArray:
    """Return the mass at each value of the next byte of the keys with `prefixes`; (d, 256)."""
    X, histograms = block.X, np.zeros((len(prefixes), 256))
    weights = UNIT_WEIGHTS if block.weights is None else block.weights
    arrays = map(as_readonly, (X.view(f"u{X.itemsize}"), weights, prefixes))
    _fill_histograms(*arrays, np.uint64(1 << (8 * X.itemsize - 1)), np.uint64(shift), histograms)
    return histograms


@nonallocating_kernel
def _fill_histograms(
    bits: IndexArray,
    weights: FloatArray,
    prefixes: IndexArray,
    sign_bit: np.uint64,
    shift: np.uint64,
    histograms: FloatArray,
) -> None:
    """Map the bits of floats to integer keys with the same order, and count one byte of those."""
    all_bits = sign_bit | (sign_bit - np.uint64(1))
    for row in range(len(bits)):
        weight = weights[row] if weights.size else 1.0
        for column in range(len(prefixes)):
            value = np.uint64(bits[row, column])
            key = (value ^ (all_bits if value & sign_bit else sign_bit)) >> shift
            if key >> np.uint64(8) == prefixes[column]:
                histograms[column, key & np.uint64(255)] += weight
