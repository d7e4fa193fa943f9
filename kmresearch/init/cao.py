"""The neighborhood-model initializer of Cao, Liang and Jiang, on bitsets."""

import numpy as np
from numpy.random import Generator

from kmresearch.engine import compute_distances, fill_weights
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import nonallocating_kernel
from kmresearch.engine.runtime.thread_pool import map_ranges
from kmresearch.engine.types import FloatArray, IndexArray, Weights
from kmresearch.init.base import initialiser, pad_centers
from kmresearch.init.density import check_row_count
from kmresearch.validation import check_number

MAX_ROWS = 10_000
WORD_COUNT = 4  # 64-bit words of a bitset per SIMD operation.
BLOCK_SIZE = 256  # Rows of the distance matrix that are in memory at once.

type Bitsets = IndexArray  # (n, words) int64: bit j of row i is set if row j is in set i.


@initialiser
def cao(
    X: FloatArray, k: int, rng: Generator, weights: Weights, *, coupling: float = 0.5
) -> FloatArray:
    """Select the rows with the most cohesive neighborhoods, skipping those that overlap.

    Cao, Liang and Jiang, Computers & Mathematics with Applications 58(3), 2009 (unverified beyond
    the abstract). A neighborhood contains the rows within the mean pairwise distance. Its cohesion
    is the number of neighborhoods that it contains, divided by the number that it intersects.
    Cost O(n² d + n³ / 256); n > 10,000 raises ValueError.

    Parameters
    ----------
    coupling : float
        A row is skipped if its neighborhood has at least this Jaccard index with that of a
        selected row. The default is ours, as is raising it when no row qualifies.

    Examples
    --------
    >>> import kmresearch as km
    >>> km.init.cao([[0], [1], [10], [11]], 2).tolist()
    [[0.0], [10.0]]
    """
    check_row_count("cao", X, MAX_ROWS)
    check_number("coupling", coupling, maximum=1)
    weights = fill_weights(weights, len(X))
    blocks = [slice(start, start + BLOCK_SIZE) for start in range(0, len(X), BLOCK_SIZE)]
    fractions = weights / weights.sum()
    radius = sum(fractions[block] @ compute_distances(X[block], X) @ fractions for block in blocks)
    octets = np.zeros((len(X), simd.round_up(len(X), 64 * WORD_COUNT) // 8), np.uint8)
    for block in blocks:
        packed = np.packbits(compute_distances(X[block], X) <= radius, axis=1, bitorder="little")
        octets[block, : packed.shape[1]] = packed
    return pad_centers(X[_select_rows(octets.view(np.int64), weights, k, coupling)], k)


def _select_rows(sets: Bitsets, weights: FloatArray, k: int, coupling: float) -> list[int]:
    """Select k rows by cohesion, or fewer if there are fewer distinct neighborhoods in `sets`."""
    intersecting, not_contained = _compute_unions(sets)
    masses = _sum_weights(sets, weights)
    cohesion = _sum_weights(sets & ~not_contained, weights) / _sum_weights(intersecting, weights)
    order = np.argsort(-cohesion, kind="stable")
    rows, overlaps = [order[0]], np.zeros(len(sets))
    while len(rows) < k:
        shared = _sum_weights(sets & sets[rows[-1]], weights)
        overlaps = np.maximum(overlaps, shared / (masses + masses[rows[-1]] - shared))
        overlaps[rows[-1]] = 1
        if overlaps.min() >= 1 - 1e-12:
            break
        if overlaps.min() >= coupling:
            coupling = (1 + overlaps.min()) / 2
        rows.append(order[np.argmax(overlaps[order] < coupling)])
    return rows


def _compute_unions(sets: Bitsets) -> tuple[Bitsets, Bitsets]:
    """Return, for each set N(x), the union of N(z) over z in N(x), and over z outside N(x).

    By symmetry these are the rows y whose N(y) intersects N(x), and is not contained in N(x).
    """
    inside, outside = np.empty_like(sets), np.empty_like(sets)
    octets = sets.view(np.uint8)[:, : -(-len(sets) // 8)].T.copy()

    def process_range(start: int, stop: int) -> None:
        table = simd.allocate_aligned((256, WORD_COUNT), sets.dtype)
        for first_word in range(start * WORD_COUNT, stop * WORD_COUNT, WORD_COUNT):
            words = slice(first_word, first_word + WORD_COUNT)
            unions = simd.allocate_aligned((len(sets), 2, WORD_COUNT), sets.dtype)
            _accumulate_unions(sets[:, words].copy(), octets, table, unions)
            inside[:, words], outside[:, words] = unions[:, 0], unions[:, 1]

    map_ranges(process_range, sets.shape[1] // WORD_COUNT, octets.size)
    return inside, outside


@nonallocating_kernel
def _accumulate_unions(sets: Bitsets, octets: IndexArray, table: Bitsets, unions: Bitsets) -> None:
    """Apply the method of Four Russians: tabulate all 256 unions of each group of eight sets."""
    for group in range(len(octets)):
        for mask in range(1, 256):
            member, submask = 8 * group + simd.count_trailing_zeros(mask), mask & mask - 1
            for word in range(WORD_COUNT):
                bits = sets[member, word] if member < len(sets) else 0
                table[mask, word] = table[submask, word] | bits
        for row in range(len(sets)):
            for side in range(2):
                offset, mask = (2 * row + side) * WORD_COUNT, octets[group, row] ^ 255 * side
                union = simd.load(table, mask * WORD_COUNT, WORD_COUNT)
                simd.store(unions, offset, simd.load(unions, offset, WORD_COUNT) | union)


def _sum_weights(sets: Bitsets, weights: FloatArray) -> FloatArray:
    """Return the total weight of the rows in each set."""
    octets, totals = sets.view(np.uint8), np.zeros(len(sets))
    bits = np.arange(256) >> np.arange(8)[:, None] & 1
    table = np.pad(weights, (0, 8 * octets.shape[1] - len(weights))).reshape(-1, 8) @ bits
    _sum_table_entries(octets, table, totals)
    return totals


@nonallocating_kernel
def _sum_table_entries(octets: IndexArray, table: FloatArray, totals: FloatArray) -> None:
    for row in range(len(octets)):
        for index in range(len(table)):
            totals[row] += table[index, octets[row, index]]
