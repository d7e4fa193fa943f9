"""The guarantees of every initializer."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from kmresearch.init import METHODS

DETERMINISTIC = {"first", "spatial", "cao", "density", "leader", "var-part", "pca-part"}

for_each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def make_blobs(n=120, d=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + 8 * rng.normal(size=(4, d))[rng.integers(4, size=n)]


def count_distinct_rows(rows):
    return len(np.unique(rows, axis=0))


CASES = {
    "blobs": (make_blobs(), 4),
    "one cluster": (make_blobs(), 1),
    "one row": (make_blobs(1), 1),
    "one column": (make_blobs(d=1), 4),
    "wide": (make_blobs(20, 150), 4),
    "a center for each row": (make_blobs(12), 12),
    "duplicates": (np.repeat(make_blobs(6), [60, 1, 30, 1, 2, 1], axis=0), 6),
    "too few distinct rows": (np.repeat(make_blobs(2), 10, axis=0), 3),
    "equal rows": (np.full((10, 2), 0.1), 2),
    "constant columns": (np.c_[np.zeros(120), make_blobs(), np.full(120, 0.1)], 4),
    "an outlier": (np.r_[make_blobs(), [[1e7, 0, 0]]], 4),
    "tiny": (make_blobs() * 1e-100, 4),
    "huge": (make_blobs() * 1e100, 4),
    "float32": (make_blobs().astype(np.float32), 4),
    "float32 far from the origin": ((make_blobs() + 1e6).astype(np.float32), 4),
}


@for_each_method
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_returns_distinct_centers_in_range_without_modifying_input(method, case):
    X, k = CASES[case]
    argument = X.copy()
    centers = method(argument, k, 0)
    assert centers.shape == (k, X.shape[1]) and centers.dtype == X.dtype
    assert count_distinct_rows(centers) >= min(k, count_distinct_rows(X))
    margin = np.ptp(X, axis=0) + 1e-12 * np.abs(X).max(axis=0)
    assert (centers >= X.min(axis=0) - margin).all() and (centers <= X.max(axis=0) + margin).all()
    assert np.array_equal(argument, X) and not np.shares_memory(centers, argument)


@pytest.mark.parametrize("name", METHODS)
def test_seed_determines_the_result(name):
    n, k = (1000, 40) if name == "auto" else (150, 8)  # Otherwise all seeds reach one optimum.
    method, X = METHODS[name], np.random.default_rng(0).random((n, 6))
    assert np.array_equal(method(X, k, 1), method(X, k, random_state=1))
    assert np.array_equal(method(X, k, 1), method(X, k, 2)) == (name in DETERMINISTIC)


@pytest.mark.parametrize("name", sorted(DETERMINISTIC))
def test_integer_weights_equal_repeated_rows(name):
    X, counts = make_blobs(), np.random.default_rng(1).integers(1, 6, 120) ** 2
    repeated = METHODS[name](np.repeat(X, counts, axis=0), 5)
    np.testing.assert_allclose(METHODS[name](X, 5, sample_weight=counts), repeated, rtol=1e-9)


@for_each_method
def test_zero_weight_rows_have_no_effect(method):
    X, weights = make_blobs(), np.random.default_rng(1).uniform(0.5, 2, 120)
    indices = [0, 50, 120]
    with_zero_weights = method(
        np.insert(X, indices, 1e6, axis=0), 4, 0, sample_weight=np.insert(weights, indices, 0)
    )
    assert np.array_equal(with_zero_weights, method(X, 4, 0, sample_weight=weights))


@pytest.mark.parametrize("name", [name for name in METHODS if name != "first"])
def test_single_center_is_near_the_heavily_weighted_rows(name):
    X = np.random.default_rng(0).normal(size=(100, 2))
    X[60:70] += 50
    weights = np.where(X[:, 0] > 25, 1e6, 1.0)
    for seed in range(3):
        assert METHODS[name](X, 1, seed, sample_weight=weights).min() > 40


@for_each_method
def test_translation_preserves_the_sse(method):
    X = make_blobs()
    original, shifted = method(X, 4, 0), method(X + 1e9, 4, 0) - 1e9
    errors = [(cdist(X, centers).min(axis=1) ** 2).sum() for centers in (original, shifted)]
    assert errors[1] == pytest.approx(errors[0], rel=0.02)


@for_each_method
def test_works_as_scikit_learn_init(method):
    X = np.repeat([[0.0, 0.0], [9.0, 9.0]], 20, axis=0) + make_blobs(40, 2) / 100
    labels = KMeans(2, init=method, n_init=1, random_state=0).fit(X).labels_
    assert set(labels[:20]) == {labels[0]} and set(labels[20:]) == {1 - labels[0]}


@for_each_method
def test_invalid_option_error_names_the_option(method):
    for option in inspect.signature(method.__wrapped__).parameters.values():
        if option.kind is option.KEYWORD_ONLY and not isinstance(option.default, bool):
            with pytest.raises(ValueError, match=option.name):
                method(make_blobs(), 4, 0, **{option.name: -1})


def test_docs_list_every_method():
    text = (Path(__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\S+)` \|.*\| (yes|no) \|", text, flags=re.MULTILINE)
    listed = {name.replace("\\", ""): answer == "yes" for name, answer in rows}
    assert listed == {name: name in DETERMINISTIC for name in METHODS}
