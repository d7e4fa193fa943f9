"""Discrete levels are clusters, and the steps left by rounding are not."""

import numpy as np
import pytest

import kmresearch as km

rng = np.random.default_rng(0)
NOISE = rng.normal(size=(600, 4))
LEVELS = np.repeat([0, 50, 100], 200)


@pytest.mark.parametrize(
    ("columns", "expected_k"),
    [
        pytest.param([LEVELS, NOISE[:, 0]], 3, id="three levels"),
        pytest.param([LEVELS / 10, NOISE], 3, id="five deviations apart"),
        pytest.param([LEVELS**2 / 50, NOISE[:, 0]], 3, id="uneven"),
        pytest.param([LEVELS, NOISE[:, 0].round()], 3, id="rounded noise"),
        pytest.param([LEVELS, NOISE > 0], 3, id="binary noise"),
        pytest.param([LEVELS, rng.choice([0, 30, 60], 600), NOISE[:, 0]], 9, id="grid"),
        pytest.param([LEVELS, rng.choice([0, 1000], 600) + NOISE[:, 0]], 6, id="nested"),
        pytest.param([rng.integers(15, size=600), NOISE[:, 0] / 50], 15, id="unit step"),
    ],
)
def test_levels_are_clusters(columns, expected_k):
    choice = km.choose_k(np.column_stack(columns), random_state=0)
    assert (choice.k, choice.no_clusters) == (expected_k, False)


def test_levels_beyond_the_range_are_reported():
    choice = km.choose_k(np.c_[LEVELS, NOISE], [1, 2], random_state=0)
    assert choice.at_edge and "k = 3, beyond the edge" in repr(choice)


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param([NOISE.round()], id="rounded"),
        pytest.param([NOISE[:, 0].round(), NOISE[:, 1]], id="rounded and continuous"),
        pytest.param([(3 * NOISE[:, 0]).round() * 10, (8 * NOISE[:, 1]).round()], id="two steps"),
        pytest.param([(8 * NOISE[:, 0]).round(), NOISE[:, 1] / 10], id="many values"),
        pytest.param([rng.integers(5, size=(600, 2))], id="ratings"),
        pytest.param([rng.integers(5, size=600), rng.random(600)], id="rating and fraction"),
        pytest.param([rng.poisson(3, 600), rng.random(600)], id="count and fraction"),
    ],
)
def test_rounding_is_not_clusters(columns):
    choice = km.choose_k(np.column_stack(columns), random_state=0)
    assert (choice.k, choice.no_clusters) == (1, True)
