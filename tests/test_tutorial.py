import numpy as np
import pytest

from kmresearch import tutorial
from kmresearch.engine import run_lloyd

POINTS = np.array([(3, 3), (4, 10), (9, 6), (14, 8), (18, 11), (21, 7)], dtype=float)


def test_reproduces_the_published_trace():
    steps = tutorial.kmeans(POINTS, 3)
    last = [(3, 3), (6.5, 8), (53 / 3, 26 / 3)]
    centers = [[(3, 3), (4, 10), (15.5, 8)], last, last]
    np.testing.assert_allclose([step.centres for step in steps], centers)
    labels = [[0, 1, 2, 2, 2, 2], [0, 1, 1, 2, 2, 2], [0, 1, 1, 2, 2, 2]]
    assert [step.labels.tolist() for step in steps] == labels
    assert [step.shift for step in steps] == pytest.approx([8.5, 22 / 3, 0])
    assert steps[-1].sse == pytest.approx(323 / 6)


def test_another_start_reaches_a_lower_sse():
    assert run_lloyd(POINTS, POINTS[[0, 3, 5]]).sse == pytest.approx(52)


def test_tolerance_is_absolute():
    assert len(tutorial.kmeans(POINTS / 1000, 3)) == 1


def test_an_empty_cluster_keeps_its_center():
    (step,) = tutorial.kmeans([[1], [1], [7]], 2, max_iter=1)
    assert step.centres.tolist() == [[3], [1]]


def test_rejects_more_clusters_than_rows():
    with pytest.raises(ValueError, match="n_clusters"):
        tutorial.kmeans(POINTS, 7)
