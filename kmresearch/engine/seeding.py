"""Greedy k-means++, with one pass over the rows per center.

A pass computes each candidate's SSE per block of rows. The next candidates are sampled from the
best candidate's block sums, and that candidate is applied to the rows during the next pass.
"""

import math

import numpy as np

from kmresearch.engine.candidate_costs import (
    MAX_SPARSE_CANDIDATES,
    Costs,
    ExactCosts,
    SeedingJob,
    SparseCosts,
    TiledCosts,
    Workspace,
    compute_block_sse,
    get_block_range,
    update_candidate,
)
from kmresearch.engine.rows import (
    add_row,
    as_centers,
    as_rows,
    compute_row_error,
    compute_squared_distance,
    estimate_row_cost,
    take_rows,
)
from kmresearch.engine.runtime import parallel
from kmresearch.engine.runtime.jit import as_readonly, inline_kernel, internal_kernel
from kmresearch.engine.runtime.simd import LANES, allocate_aligned, round_up
from kmresearch.engine.runtime.transpose import TILE
from kmresearch.engine.sampling import sample_indices
from kmresearch.engine.state import UNIT_WEIGHTS
from kmresearch.engine.strategy import estimate_origin
from kmresearch.engine.types import FloatArray, IndexArray, Matrix, Weights


def select_kmeans_plusplus(
    X: Matrix, k: int, rng: np.random.Generator, weights: Weights, trials: int | None = None
) -> FloatArray:
    """Select k rows by greedy k-means++, with `trials` candidates each (default: 2 + ln k)."""
    n, trials = X.shape[0], 2 + int(math.log(k)) if trials is None else trials
    first = rng.integers(n) if weights is None else sample_indices(n, 1, rng, weights, True)[0]
    return take_rows(X, sample_by_squared_distance(X, weights, int(first), rng.random((k, trials))))


def sample_by_squared_distance(
    X: Matrix, weights: Weights, first: int, uniforms: FloatArray
) -> IndexArray:
    """Return k row indices, starting with `first`, given (k, trials) uniform random numbers.

    Each later row is the best of `trials` candidates, sampled with probability proportional to
    weight times squared distance.
    """
    weights = UNIT_WEIGHTS if weights is None else as_readonly(weights / weights.max())
    (k, trials), is_dense = uniforms.shape, isinstance(X, np.ndarray)
    squared_norm = 0.0 if is_dense else float(np.einsum("i,i", X.data, X.data, dtype=float))
    if is_dense or (trials < MAX_SPARSE_CANDIDATES and squared_norm < 1e36):
        job = _run_seeding(X, weights, first, uniforms, use_float32=True)
        initial_sse, final_sse = job.sse_history[0], job.sse_history[max(k - 2, 0)]
        max_rounding_error = max(1e-10 * initial_sse, 1e-3 * squared_norm, 1e-25)
        if initial_sse < 1e36 and final_sse > max_rounding_error:
            return job.selected_rows
    return _run_seeding(X, weights, first, uniforms, use_float32=False).selected_rows


def _run_seeding(
    X: Matrix, weights: FloatArray, first: int, uniforms: FloatArray, use_float32: bool
) -> SeedingJob:
    (n, d), k, candidate_count = X.shape, len(uniforms), uniforms.shape[1] + 1
    padded_candidates, padded_rows = round_up(candidate_count, 4), round_up(n, TILE)
    costs: Costs = ExactCosts(weights)
    if use_float32 and not isinstance(X, np.ndarray):
        shape = d, MAX_SPARSE_CANDIDATES
        costs = SparseCosts(allocate_aligned(shape), allocate_aligned(shape[1:]), weights)
    elif use_float32:
        tiles, origin = allocate_aligned((padded_rows, d)), estimate_origin(X, X.dtype)
        points = np.zeros((padded_candidates, d), np.float32)
        costs = TiledCosts(tiles, origin, points, allocate_aligned((padded_rows,)))
        costs.weights[:n] = weights if weights.size else 1
    min_errors = allocate_aligned((padded_rows,), np.float32 if use_float32 else np.float64)
    min_errors[:] = np.inf
    block_rows, zeros = round_up(math.isqrt(n) // 2 + 1, TILE), np.zeros((candidate_count, d))
    round_ns = n * estimate_row_cost(X) * (0.25 if use_float32 else candidate_count)
    chunk_count = int(min(max(round_ns / 4000, 1), 32))
    job = SeedingJob(
        *(as_rows(X), weights, costs, n, block_rows, chunk_count, min_errors),
        candidates=as_centers(zeros),
        zeros=zeros,
        candidate_rows=np.full(candidate_count, first),
        block_sse=np.empty((candidate_count, -(-n // block_rows))),
        uniforms=uniforms,
        selected_rows=np.empty(k, np.intp),
        sse_history=np.empty(k),
        step=np.full(1, -1),
    )

    def create_workspace() -> Workspace:
        return Workspace(np.empty(TILE, np.uint32), allocate_aligned((padded_candidates, LANES)))

    parallel.run_job(job, create_workspace, chunk_count, round_ns, k, "Seeding")
    return job


@parallel.process_chunk.register(SeedingJob)
def _process_chunk(job: SeedingJob, workspace: Workspace, chunk: int, control: IndexArray) -> None:
    count = job.block_sse.shape[1] if job.step[0] >= 0 else 0
    for block in range(count * chunk // job.chunk_count, count * (chunk + 1) // job.chunk_count):
        compute_block_sse(job.costs, job, workspace, block)


@internal_kernel
def _find_sampled_row(job: SeedingJob, best: int, threshold: float) -> int:
    """Return the row at which the cumulative SSE, with candidate `best` added, passes `threshold`.

    Candidate 0 must already be a copy of candidate `best`.
    """
    block, block_sse = 0, job.block_sse[best]
    while block + 1 < block_sse.size and threshold >= block_sse[block]:
        threshold, block = threshold - block_sse[block], block + 1
    start, stop = get_block_range(job, block)
    sampled = start
    for row in range(start, stop):
        error = min(job.min_errors[row], compute_row_error(job.X, row, job.candidates, np.intp(0)))
        if error > 0:
            sampled = row
            threshold -= error * job.weights[row] if job.weights.size else error
            if threshold < 0:
                break
    return sampled


@inline_kernel
def _set_candidate(job: SeedingJob, candidate: int, row: int) -> None:
    job.candidate_rows[candidate], (points, squared_norms) = row, job.candidates
    for column in range(points.shape[1]):
        points[candidate, column] = 0
    add_row(job.X, row, 1.0, job.zeros, points, candidate)
    squared_norms[candidate] = compute_squared_distance(points, candidate, job.zeros, candidate)
    update_candidate(job.costs, job.candidates, candidate)


@parallel.reduce_chunks.register(SeedingJob)
def _reduce_chunks(job: SeedingJob, workspace: Workspace) -> bool:
    """Select the best candidate, and sample the next candidates."""
    step, best, best_sse = job.step[0], 0, np.inf
    job.step[0] += 1
    if step >= 0:
        for candidate in range(1, job.candidate_rows.size):
            sse = 0.0
            for block in range(job.block_sse.shape[1]):
                sse += job.block_sse[candidate, block]
            if sse < best_sse or candidate == 1:
                best, best_sse = candidate, sse
        job.selected_rows[step], job.sse_history[step] = job.candidate_rows[best], best_sse
        if step + 1 == job.selected_rows.size:
            return False
    for candidate in range(job.candidate_rows.size):
        row = job.candidate_rows[best]
        if candidate and step >= 0:
            row = _find_sampled_row(job, best, job.uniforms[step, candidate - 1] * best_sse)
        _set_candidate(job, candidate, row)
    return True
