from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from kmresearch.metrics import accuracy, centroid_index, compute_agreement


@pytest.mark.parametrize(
    ("n", "n_classes", "k"),
    [(1, 1, 1), (9, 1, 4), (9, 4, 1), (5, 50, 50), (150, 3, 3), (500, 3, 9), (300_000, 2, 2)],
)
def test_ari_and_nmi_equal_scikit_learn(n, n_classes, k):
    rng = np.random.default_rng(n)
    y = rng.integers(n_classes, size=n)
    labels = np.where(rng.random(n) < 0.6, y % k, rng.integers(k, size=n))
    scores = compute_agreement(y, labels)
    assert scores.ari == pytest.approx(adjusted_rand_score(y, labels), abs=1e-12)
    assert scores.nmi == pytest.approx(normalized_mutual_info_score(y, labels), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_is_the_best_of_all_matchings(seed):
    y, labels = np.random.default_rng(seed).integers([[3], [5]], size=(2, 40))
    best = max(np.mean(np.array(order)[labels] == y) for order in permutations(range(5)))
    assert accuracy(y, labels) == pytest.approx(best)


def test_two_clusters_cannot_share_a_class():
    assert accuracy(["a", "a", "a", "a", "b"], [7, 7, -1, -1, -1]) == 0.6


def test_scores_ignore_the_cluster_index_order():
    y, labels = np.random.default_rng(0).integers(12, size=(2, 999))
    assert compute_agreement(y, labels) == compute_agreement(y[::-1], 11 - labels[::-1])
    assert compute_agreement(y, y + 3) == (1, 1, 1)


@pytest.mark.parametrize(
    ("y", "labels", "message"),
    [([], [], "one value per row"), ([0, 1], [0], "2 values"), ([0, None], [0, 1], "row 1")],
)
def test_bad_labels_raise_value_error(y, labels, message):
    with pytest.raises(ValueError, match=message):
        accuracy(y, labels)


def test_centroid_index_counts_misplaced_centers():
    true_centers = [[0], [10], [20], [30]]
    assert centroid_index([[29], [1], [12], [19]], true_centers) == 0
    assert centroid_index([[-1], [1], [11], [26]], true_centers) == 1
    assert (
        centroid_index([[0], [30]], true_centers) == centroid_index(true_centers, [[0], [30]]) == 2
    )


def test_centroid_index_ignores_a_huge_term_that_all_distances_share():
    assert centroid_index([[0, 1e30], [10, 1e30], [20, 1e30]], [[21, 0], [1, 0], [9, 0]]) == 0
