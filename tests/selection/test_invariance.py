"""Offsets, constant columns, fill values and interrupts, in every method that selects k."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import kmresearch as km

ADAPTIVE_METHODS = [km.x_means, km.isodata, km.rpcl]
seeded = settings(max_examples=20, derandomize=True, deadline=None, database=None)


@st.composite
def generate_tables(draw):
    """Return 1 to 4 blobs on a grid: of integers, or so fine that it acts as continuous."""
    n, d, k = draw(st.integers(10, 200)), draw(st.integers(1, 3)), draw(st.integers(1, 4))
    step = draw(st.sampled_from([1, 2**-20]))
    X = make_blobs(n, d, centers=k, random_state=draw(st.integers(0, 100)))[0]
    return np.round(X / step) * step, step


def assert_same_choice(X, transform):
    expected, actual = (km.choose_k(data, range(1, 7), 0) for data in (X, transform(X)))
    for field in "k", "best", "notes", "no_clusters", "at_edge", "disagree":
        assert getattr(actual, field) == getattr(expected, field)
    pd.testing.assert_frame_equal(actual.scores, expected.scores, rtol=1e-9)
    np.testing.assert_allclose(actual.centres, transform(expected.centres), 1e-15, 1e-13)
    for method in ADAPTIVE_METHODS:
        expected_centers = transform(method(X, 6, 0))
        np.testing.assert_allclose(method(transform(X), 6, 0), expected_centers, 1e-15, 1e-13)


@seeded
@given(generate_tables(), st.floats(allow_nan=False, allow_infinity=False), st.integers(0, 1))
@example((make_blobs(100, random_state=0)[0], 0), 1712345678123456789.0, 0)
@example((make_blobs(100, random_state=0)[0], 0), 9.96921e36, 1)
def test_constant_column_does_not_change_the_result(table, value, index):
    assert_same_choice(table[0], lambda rows: np.insert(rows, index, value, axis=1))


@seeded
@given(generate_tables(), st.lists(st.integers(-(2**52), 2**52), min_size=3, max_size=3))
@example((make_blobs(100, random_state=0)[0].round(), 1), [2**52, -(10**15), 0])
def test_exact_translation_does_not_change_the_result(table, step_counts):
    X, step = table
    offsets = np.multiply(step_counts[: X.shape[1]], float(step))
    assert np.array_equal(X + offsets - offsets, X)
    assert_same_choice(X, lambda rows: rows + offsets)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("fill_value", [1.7e18, -9.96921e36])
def test_fill_value_in_most_rows_doubles_the_clusters(fill_value, dtype):
    X, labels = make_blobs(1200, centers=[[0, 0, 0], [0, 12, 0], [0, 0, 30]], random_state=0)
    X[:700, 0], labels[:700] = 0, labels[:700] + 3
    X = X.astype(dtype).astype(float)
    expected_sse = sum(
        X[labels == label].var(axis=0).sum() * sum(labels == label) for label in range(6)
    )
    X[:700, 0] = fill_value
    X = X.astype(dtype)

    choice = km.choose_k(X, range(1, 10), 0)
    assert choice.k == 6 and choice.scores["sse"][6] == pytest.approx(expected_sse)
    for method in ADAPTIVE_METHODS:
        centers = method(X, 12, 1)
        assert len(centers) == 6
        assert cdist(X, centers, "sqeuclidean").min(axis=1).sum() == pytest.approx(expected_sse)


def test_value_beside_a_fill_value_keeps_its_digits():
    X = np.c_[[-9.96921e36, 3.7] * 30]
    assert sorted(km.choose_k(X, [2], 0).centres.ravel()) == [-9.96921e36, 3.7]


@pytest.mark.parametrize("method", [km.choose_k, *ADAPTIVE_METHODS])
def test_interrupt_in_any_callback_from_compiled_code_propagates(method):
    """Python raises KeyboardInterrupt in whichever function runs next, including Numba's."""
    X, called_codes = make_blobs(60, random_state=0)[0], set()

    def run_with_profiler(on_call):
        def profile(frame, event, _):
            if event == "call" and frame.f_globals["__name__"].startswith(
                ("numba", "kmresearch.s")
            ):
                on_call(frame.f_code)

        with km.thread_limit(1):
            sys.setprofile(profile)
            try:
                method(X, [3] if method is km.choose_k else 3, 0)
            finally:
                sys.setprofile(None)

    def interrupt(code):
        if code is target_code:
            raise KeyboardInterrupt

    run_with_profiler(lambda code: None)  # Compiles the kernels.
    run_with_profiler(called_codes.add)
    assert called_codes
    for target_code in called_codes:  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            run_with_profiler(interrupt)
