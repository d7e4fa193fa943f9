"""The cost of adding each k-means++ candidate, per block of rows, in three representations."""

from typing import NamedTuple

import numpy as np

from kmresearch.engine.rows import Centers, compute_row_error
from kmresearch.engine.runtime import simd
from kmresearch.engine.runtime.jit import generic_kernel, inline_kernel
from kmresearch.engine.runtime.simd import LANES
from kmresearch.engine.runtime.transpose import TILE
from kmresearch.engine.strategy import INFINITY
from kmresearch.engine.tiles import TileVectors, compute_tile_distances, fill_tile
from kmresearch.engine.types import FloatArray, IndexArray, KernelRows

MAX_SPARSE_CANDIDATES = 16


class ExactCosts(NamedTuple):
    """Float64 distances to the rows of X."""

    weights: FloatArray


class TiledCosts(NamedTuple):
    """Float32 distances to a tiled copy of a dense X."""

    tiles: FloatArray
    origin: FloatArray
    points: FloatArray  # The candidates minus the origin.
    weights: FloatArray  # (n,), padded with zeros.


class SparseCosts(NamedTuple):
    """Float32 dot products with a sparse X, one candidate per lane."""

    transposed: FloatArray  # (d, MAX_SPARSE_CANDIDATES): the candidates times -2.
    squared_norms: FloatArray
    weights: FloatArray


type Costs = ExactCosts | TiledCosts | SparseCosts


class SeedingJob(NamedTuple):
    """Candidate 0 is the last selected center, which `min_errors` does not include yet."""

    X: KernelRows
    weights: FloatArray
    costs: Costs
    row_count: int
    block_rows: int
    chunk_count: int
    min_errors: FloatArray  # Each row's squared distance to the nearest selected center.
    candidates: Centers
    zeros: FloatArray  # Of the shape of `candidates.points`.
    candidate_rows: IndexArray
    block_sse: FloatArray  # (candidates, blocks): the SSE if that candidate were added.
    uniforms: FloatArray  # (k, trials): random numbers in [0, 1).
    selected_rows: IndexArray  # (k,)
    sse_history: FloatArray  # (k,): the SSE after each selection.
    step: IndexArray  # (1,): the number of selected rows, or -1 before the first round.


class Workspace(NamedTuple):
    rows: IndexArray
    sums: FloatArray


@inline_kernel
def get_block_range(job: SeedingJob, block: int) -> tuple[int, int]:
    return block * job.block_rows, min((block + 1) * job.block_rows, job.row_count)


@generic_kernel
def compute_block_sse(costs: Costs, job: SeedingJob, workspace: Workspace, block: int) -> None:
    """Update `min_errors` with candidate 0, and set `block_sse[:, block]`."""
    start, stop = get_block_range(job, block)
    for candidate in range(job.candidate_rows.size):
        sse = 0.0
        for row in range(start, stop):
            error = compute_row_error(job.X, row, job.candidates, candidate)
            error = min(job.min_errors[row], error)
            if candidate == 0:
                job.min_errors[row] = error
            sse += error * costs.weights[row] if costs.weights.size else error
        job.block_sse[candidate, block] = sse


@generic_kernel
def update_candidate(costs: Costs, candidates: Centers, candidate: int) -> None:
    """Update the representation's copy of one candidate."""


@inline_kernel
def _add_tile_sse(
    sums: FloatArray,
    candidate: int,
    squares: TileVectors,
    errors: TileVectors,
    weights: TileVectors,
) -> None:
    total = simd.load(sums, candidate * LANES, LANES)
    total = simd.fma(simd.minimum(squares[0], errors[0]), weights[0], total)
    total = simd.fma(simd.minimum(squares[1], errors[1]), weights[1], total)
    simd.store(sums, candidate * LANES, total)


@inline_kernel
def _load_tile_values(values: FloatArray, row: int) -> TileVectors:
    return simd.load(values, row, LANES), simd.load(values, row + LANES, LANES)


@compute_block_sse.register(TiledCosts)
def _compute_tiled_block_sse(
    costs: TiledCosts, job: SeedingJob, workspace: Workspace, block: int
) -> None:
    d, sums, (start, stop) = costs.origin.size, workspace.sums, get_block_range(job, block)
    for candidate in range(len(sums)):
        simd.store(sums, candidate * LANES, simd.broadcast(np.float32(0), LANES))
    for row in range(start, stop, TILE):
        if job.step[0] == 0:
            for lane in range(TILE):
                workspace.rows[lane] = min(row + lane, job.row_count - 1)
            fill_tile(job.X, workspace.rows, np.intp(0), costs.origin, costs.tiles, row * d)
        weights = _load_tile_values(costs.weights, row)
        errors = _load_tile_values(job.min_errors, row)
        for first in range(0, len(sums), 4):
            group = np.uintp(first), np.uintp(first + 1), np.uintp(first + 2), np.uintp(first + 3)
            squares = compute_tile_distances(costs.tiles, row * d, costs.points, *group)
            if first == 0:
                low, high = squares[0]
                errors = simd.minimum(low, errors[0]), simd.minimum(high, errors[1])
                simd.store(job.min_errors, row, errors[0])
                simd.store(job.min_errors, row + LANES, errors[1])
            _add_tile_sse(sums, first, squares[0], errors, weights)
            _add_tile_sse(sums, first + 1, squares[1], errors, weights)
            _add_tile_sse(sums, first + 2, squares[2], errors, weights)
            _add_tile_sse(sums, first + 3, squares[3], errors, weights)
    for candidate in range(job.candidate_rows.size):
        job.block_sse[candidate, block] = simd.reduce_sum(simd.load(sums, candidate * LANES, LANES))


@update_candidate.register(TiledCosts)
def _update_tiled_candidate(costs: TiledCosts, candidates: Centers, candidate: int) -> None:
    for column in range(costs.origin.size):
        value = candidates.points[candidate, column] - costs.origin[column]
        costs.points[candidate, column] = value


@compute_block_sse.register(SparseCosts)
def _compute_sparse_block_sse(
    costs: SparseCosts, job: SeedingJob, workspace: Workspace, block: int
) -> None:
    X, (start, stop) = job.X, get_block_range(job, block)
    sums = simd.broadcast(np.float32(0), MAX_SPARSE_CANDIDATES)
    for row in range(start, stop):
        squares, row_norm = simd.load(costs.squared_norms, 0, MAX_SPARSE_CANDIDATES), np.float32(0)
        for entry in range(np.uintp(X.indptr[row]), np.uintp(X.indptr[row + 1])):
            offset = X.indices[entry] * MAX_SPARSE_CANDIDATES
            values = simd.load(costs.transposed, offset, MAX_SPARSE_CANDIDATES)
            squares = simd.fma(values, X.data[entry], squares)
            row_norm += np.float32(X.data[entry]) ** 2
        squares = simd.maximum(squares + row_norm, 0)
        is_later = simd.get_lane_indices(MAX_SPARSE_CANDIDATES) > 0
        error = simd.reduce_min(simd.where(is_later, INFINITY, squares))
        job.min_errors[row] = min(job.min_errors[row], error)
        weight = costs.weights[row] if costs.weights.size else 1.0
        sums = simd.fma(simd.minimum(squares, job.min_errors[row]), weight, sums)
    simd.store(workspace.sums, 0, sums)
    for candidate in range(job.candidate_rows.size):
        job.block_sse[candidate, block] = workspace.sums[candidate // LANES, candidate % LANES]


@update_candidate.register(SparseCosts)
def _update_sparse_candidate(costs: SparseCosts, candidates: Centers, candidate: int) -> None:
    costs.squared_norms[candidate] = candidates.squared_norms[candidate]
    for column in range(len(costs.transposed)):
        costs.transposed[column, candidate] = -2 * candidates.points[candidate, column]
