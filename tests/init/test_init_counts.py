"""The counts from which the cost of the papers' initializers is derived."""

import numpy as np

from kmresearch import init


def test_aria_reports_its_population_in_each_generation():
    X, calls = np.repeat([[0.0], [9.0]], 10, axis=0), []
    options = {"generations": 4, "population": 20, "newcomers": 3}
    memory = init.aria_compress(X, 0, **options, callback=lambda *call: calls.append(call))
    # One antibody per distinct row is stimulated. Newcomers follow generations 1 and 2.
    assert [call[:2] for call in calls] == [(20, 2), (5, 2), (5, 2), (2, 2)]
    assert np.array_equal(calls[-1][2], memory.antibodies)
    assert np.array_equal(memory.antibodies, init.aria_compress(X, 0, **options).antibodies)


def test_spatial_counts_discarded_selections():
    # c1 = 0 and d = 10. M = 4 admits row 8, and row -4 needs M = 8: 8, -4 (discarded), 8, -4.
    X = [[8], [-4], [-1], [0], [0], [10]]
    assert init.spatial_trace(X, 3).selection_count == 2
    assert init.spatial_trace(X, 3, restart=True).selection_count == 4
