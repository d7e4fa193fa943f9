"""The three papers' initializers, against reference implementations and independent values."""

from itertools import combinations
from math import dist

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kmresearch import init
from kmresearch.datasets import load_dataset
from kmresearch.engine import compute_sse, run_lloyd
from kmresearch.init.aria import present_antigens
from kmresearch.metrics import accuracy

IRIS, WINE = load_dataset("iris-uci"), load_dataset("wine")
GAUSSIANS = load_dataset("five-gaussians")


def test_spatial_on_iris():
    trace = init.spatial_trace(IRIS.X, 3)
    assert trace.c1.tolist() == [5.8, 3.0, 4.3, 1.3]
    assert trace.d == pytest.approx(3.73229, abs=1e-5)
    assert (trace.m, (trace.rows + 1).tolist(), trace.left_ring) == (4, [6, 136], False)
    fit = run_lloyd(IRIS.X, init.spatial(IRIS.X, 3))
    assert (fit.n_iter, round(fit.sse, 5)) == (4, 78.94084)


@pytest.mark.parametrize(
    ("name", "unit", "first", "farthest", "exempt"),  # Iterations and SSE per interpretation.
    [
        ("iris-uci", 1, (4, 78.9), (4, 78.9), (6, 78.9)),
        ("wine", 1e6, (12, 2.63), (6, 2.37), (7, 2.37)),
        ("wilt", 1e7, (10, 13.56), (10, 13.56), (5, 13.56)),
        ("avila", 1e3, (63, 103.9), (63, 103.9), (63, 103.9)),
        # Letter has ties, so its iteration counts are those of Lloyd on SciPy's distances.
        ("letter", 1e3, (81, 625.0), (58, 626.3), (81, 625.0)),
        ("activity", 1e8, (111, 1.159), (113, 1.159), (110, 1.159)),
    ],
)
def test_spatial_variants_on_real_data(name, unit, first, farthest, exempt, request):
    if name not in ("iris-uci", "wine"):
        request.getfixturevalue("shared_data")
    data = load_dataset(name)
    variants = [({}, first), ({"rule": "farthest"}, farthest), ({"exempt_c1": True}, exempt)]
    for options, (n_iter, sse) in variants:
        fit = run_lloyd(data.X, init.spatial(data.X, data.k, **options))
        assert (fit.n_iter, fit.sse / unit) == (n_iter, pytest.approx(sse, rel=2e-3))


def test_spatial_leaves_the_empty_ring_of_avila(shared_data):
    trace = init.spatial_trace(load_dataset("avila").X, 12)
    assert round(trace.d, 1) == 403.9 and not trace.ring.any() and trace.left_ring


def run_reference_spatial(X, k, m, exempt_c1, restart):
    c1 = np.sort(X, axis=0)[len(X) // 2 - 1]
    d = max(dist(x, c1) for x in X)
    ring, rows = [i for i, x in enumerate(X) if 0.2 * d <= dist(x, c1) <= 0.8 * d], []
    while len(rows) < k - 1:
        others, previous_m = [*X[rows]] + ([] if exempt_c1 else [c1]), m
        while not (
            admissible := [i for i in ring if all(dist(X[i], c) >= 3 * d / m for c in others)]
        ):
            m += 1
        rows = [] if restart and rows and m > previous_m else [*rows, admissible[0]]
    return rows, m


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("exempt_c1", [False, True])
@pytest.mark.parametrize("start_m", [2, 10.5])
def test_spatial_equals_reference_implementation(start_m, exempt_c1, restart):
    X = np.random.default_rng(0).normal(size=(101, 2))
    trace = init.spatial_trace(X, 7, start_m=start_m, exempt_c1=exempt_c1, restart=restart)
    assert (trace.rows.tolist(), trace.m) == run_reference_spatial(
        X, 7, start_m, exempt_c1, restart
    )


@pytest.mark.parametrize("rule", ["random", "d2", "rejection"])
def test_random_spatial_rules_satisfy_ring_and_spacing(rule):
    traces = [init.spatial_trace(GAUSSIANS.X, 5, seed, rule=rule) for seed in range(5)]
    assert len({tuple(trace.rows) for trace in traces}) == 5
    for trace in traces:
        assert trace.ring[trace.rows].all()
        assert min(dist(*pair) for pair in combinations(trace.centres, 2)) >= 3 * trace.d / trace.m


def test_spatial_samples_by_squared_distance():
    X = np.c_[[0, 0, 0, 0, 3, 6, 10]]  # c1 is 0, and the ring holds 3 and 6
    rows = [init.spatial_trace(X, 2, seed, rule="d2", start_m=99).rows[0] for seed in range(400)]
    assert rows.count(5) / 400 == pytest.approx(36 / 45, abs=0.06)


def test_dynamic_on_six_points():
    # The paper's figure is lost. These fit its text: from A, C and D, B merges C and D.
    points = [(0, 0), (0, 5), (8, 0), (10, 0), (1, 0), (9, 3)]
    b, e, f = init.dynamic_trace(points, [0, 2, 3])
    assert b[:4] == (1, 5, 2, (1, 2))
    assert (e[:4], f[:4]) == ((4, 1, 5, None), (5, 3, 5, None))
    assert b.centres.tolist() == f.centres.tolist() == [[0, 0], [9, 0], [0, 5]]


@pytest.mark.parametrize("rows", [[0], [0, 0], [0, 6], [0, -1], [0.0, 1.0], [[0, 1]]])
def test_dynamic_trace_rejects_invalid_rows(rows):
    with pytest.raises(ValueError, match="distinct row indices"):
        init.dynamic_trace(np.eye(6), rows)


@pytest.mark.parametrize("limit", ["raised", "fixed", "recomputed"])
def test_dynamic_equals_reference_implementation(limit):
    X = np.random.default_rng(0).integers(40, size=(300, 2)).astype(float)  # with ties
    first = np.random.default_rng(5).choice(300, 9, replace=False)
    centers = X[first]

    def find_closest_pair():
        return min(
            (((centers[a] - centers[b]) ** 2).sum(), a, b) for a, b in combinations(range(9), 2)
        )

    bound = find_closest_pair()[0]
    for x in np.delete(X, first, axis=0):
        if (t := ((centers - x) ** 2).sum(axis=1).min()) > bound:
            _, a, b = find_closest_pair()
            centers[a], centers[b] = (centers[a] + centers[b]) / 2, x
            bound = {"raised": t, "fixed": bound, "recomputed": find_closest_pair()[0]}[limit]
    np.testing.assert_allclose(init.dynamic(X, 9, 5, limit=limit), centers)
    np.testing.assert_allclose(init.dynamic_trace(X, first, limit=limit)[-1].centres, centers)


@pytest.mark.parametrize(
    ("options", "wine", "iris"),  # Mean accuracy and iterations over 5,000 seeds
    [
        ({}, (60.7, 9.8), (88.3, 5.9)),
        ({"shuffle": True}, (60.5, 10.6), (88.2, 6.5)),
        ({"limit": "recomputed"}, (60.2, 10.2), (89.1, 5.7)),
        ({"limit": "fixed"}, (69.0, 6.8), (89.3, 6.7)),
        ({"limit": "fixed", "shuffle": True}, (64.8, 7.9), (85.4, 6.8)),
    ],
)
def test_dynamic_variants_on_real_data(options, wine, iris):
    for data, (score, n_iter), max_accuracy in ((WINE, wine, 125 / 178), (IRIS, iris, 134 / 150)):
        fits = [run_lloyd(data.X, init.dynamic(data.X, 3, seed, **options)) for seed in range(200)]
        scores = [accuracy(data.y, fit.labels) for fit in fits]
        assert 100 * np.mean(scores) == pytest.approx(score, abs=2)
        assert np.mean([fit.n_iter for fit in fits]) == pytest.approx(n_iter, abs=0.8)
        assert max(scores) == pytest.approx(max_accuracy)
        best_sse = 2_370_689.69 if data is WINE else 78.9408
        assert min(fit.sse for fit in fits) == pytest.approx(best_sse, rel=1e-6)


@pytest.mark.parametrize(
    ("data", "sse", "correct", "fraction"),  # The fractions are over all triples of rows.
    [
        (WINE, 2_370_689.69, 125, 0.786),
        (WINE, 2_633_555.33, 102, 0.171),
        (IRIS, 78.9408, 134, 0.400),
        (IRIS, 78.9451, 133, 0.393),
    ],
)
def test_local_optimum_frequencies_from_random_rows(data, sse, correct, fraction):
    fits = [run_lloyd(data.X, init.random(data.X, 3, seed)) for seed in range(600)]
    matches = [fit for fit in fits if abs(fit.sse / sse - 1) < 1e-6]
    assert len(matches) / 600 == pytest.approx(fraction, abs=0.06)
    assert accuracy(data.y, matches[0].labels) == pytest.approx(correct / len(data.X))


@pytest.mark.parametrize("m", [1, 7, 70])
def test_present_antigens_equals_reference_implementation(m):
    rng = np.random.default_rng(0)
    antigens, antibodies = rng.normal(size=(200, 3)), rng.normal(size=(m, 3))
    steps, radii = rng.random(200), rng.uniform(0.5, 2, m)
    moved, is_stimulated, uncovered = present_antigens(antigens, steps, antibodies, radii)
    nearest_indices, expected_uncovered = set(), [-1] * m
    for i, x in enumerate(antigens):
        nearest = cdist([x], antibodies).argmin()
        nearest_indices.add(nearest)
        if dist(x, antibodies[nearest]) > radii[nearest]:
            expected_uncovered[nearest] = i
        antibodies[nearest] += steps[i] * (x - antibodies[nearest])
    np.testing.assert_allclose(moved, antibodies)
    assert (
        set(np.flatnonzero(is_stimulated)) == nearest_indices
        and uncovered.tolist() == expected_uncovered
    )


@pytest.mark.parametrize("options", [{}, {"growth": "cloning"}])
def test_antibodies_are_separated_and_partition_the_rows(options):
    X = GAUSSIANS.X[::5]
    antibodies, radii, weights = init.aria_compress(X, 0, **options)
    assert radii.min() == pytest.approx(0.05 * np.sqrt(X.var(axis=0).sum()))
    distances = cdist(antibodies, antibodies) + np.diag(np.full(len(radii), np.inf))
    assert (distances >= np.maximum.outer(radii, radii)).all()
    assert np.array_equal(weights, np.bincount(cdist(X, antibodies).argmin(1), None, len(radii)))
    assert 40 < len(radii) < 200


@pytest.mark.parametrize(
    ("X", "options", "count"),
    [
        (GAUSSIANS.X, {}, 73),
        (GAUSSIANS.X, {"growth": "none"}, 18),
        (GAUSSIANS.X, {"decay_after": 0}, 20),
        (IRIS.X, {}, 126),
    ],
)
def test_antibody_count(X, options, count):
    counts = [len(init.aria_compress(X, seed, **options).radii) for seed in range(3)]
    assert np.mean(counts) == pytest.approx(count, rel=0.2)


def test_aria_sse_is_stable_across_seeds():
    fits = [run_lloyd(GAUSSIANS.X, init.aria(GAUSSIANS.X, 5, seed)) for seed in range(5)]
    assert max(fit.sse for fit in fits) < 1.001 * min(fit.sse for fit in fits)
    assert 0.91 < accuracy(GAUSSIANS.y, fits[0].labels) < 0.93


@pytest.mark.parametrize(("weighted", "success_counts"), [(False, range(3)), (True, [10])])
def test_aria_needs_weights_on_wine(weighted, success_counts):
    fits = [run_lloyd(WINE.X, init.aria(WINE.X, 3, seed, weighted=weighted)) for seed in range(10)]
    assert sum(fit.sse < 2_370_689.69 * 1.001 for fit in fits) in success_counts


def test_aria_retries_with_smaller_radius_then_raises():
    assert len(init.aria_compress(IRIS.X, 0, radius=4).radii) < 5
    # The optimal SSE is 78.94 for k=3, so five usable centers must be below it.
    assert compute_sse(IRIS.X, init.aria(IRIS.X, 5, 0, radius=4)) < 78.94
    with pytest.raises(ValueError, match="antibodies for n_clusters=30"):
        init.aria(IRIS.X, 30, 0, growth="none")
