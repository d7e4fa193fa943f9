"""Each criterion against scikit-learn, SciPy or an analytic value."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import kmresearch as km
from kmresearch.selection import criteria
from kmresearch.selection.density_gaps import score_density_gaps
from kmresearch.selection.sweep import fit_all_ks

X = make_blobs([150, 90, 40, 20], 3, cluster_std=[1, 2, 1, 0.5], random_state=0)[0]


@pytest.fixture(scope="module", params=[2, 4, 7])
def scored_clustering(request):
    choice = km.choose_k(X, [request.param], random_state=0)
    return choice.scores.iloc[0], cdist(X, choice.centres).argmin(axis=1), choice.centres


@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_equals_scikit_learn(scored_clustering, name):
    scores, labels, _ = scored_clustering
    assert scores[name] == pytest.approx(getattr(metrics, f"{name}_score")(X, labels))


def test_mixed_f_is_the_harmonic_mean_of_the_columns_anova(scored_clustering):
    scores, labels, centers = scored_clustering
    f = stats.f_oneway(*(X[labels == cluster] for cluster in range(len(centers)))).statistic
    assert scores["mixed_f"] == pytest.approx(stats.hmean(f))


def test_sse_and_bic_match_their_definitions(scored_clustering):
    scores, labels, centers = scored_clustering
    (n, d), k, residuals = X.shape, len(centers), X - centers[labels]
    assert scores["sse"] == pytest.approx((residuals**2).sum())
    density = stats.norm.logpdf(residuals, scale=np.sqrt(scores["sse"] / (d * (n - k))))
    likelihood = density.sum() + np.log(np.bincount(labels)[labels] / n).sum()
    assert scores["bic"] == pytest.approx(likelihood - (k - 1 + k * d + 1) / 2 * np.log(n))


def test_entropy_matches_known_memberships():
    # Memberships: (1, 0), (1/2, 1/2), and 1/1 : 1/9.
    expected = (0 + np.log(2) + stats.entropy([0.9, 0.1])) / 3
    actual = criteria.compute_partition_entropy(np.c_[[0.0, 2, 1]], np.c_[[0.0, 4]])
    assert actual == pytest.approx(expected)


def test_gap_of_two_short_segments():
    # Uniform on a length L has variance L²/12, and each of its halves a quarter of that.
    rows = np.r_[np.linspace(0, 1, 1000), np.linspace(9, 10, 1000)][:, None]
    gap = km.choose_k(rows, [1, 2], random_state=0).scores["gap"]
    assert list(gap) == pytest.approx([np.log(100 / 12 / rows.var()), np.log(25)], abs=0.05)


def test_density_gap_scores_one_and_a_needless_split_costs_half():
    rows = np.random.default_rng(0).normal(size=(2000, 2)) + np.repeat([[0, 0], [9, 0]], 1000, 0)
    right, upper = rows[:, 0] > 4.5, rows[:, 1] > 0
    assert score_density_gaps(rows, right * 1, None).score == 2
    assert score_density_gaps(rows, right * (1 + upper), None).score == 1.5


def test_sweep_is_at_least_as_good_as_restarts_of_scikit_learn():
    rows = make_blobs(1000, 2, centers=20, cluster_std=0.4, random_state=0)[0]
    centers = fit_all_ks(rows, range(1, 41), np.random.default_rng(0))
    sse = {k: cdist(rows, fitted, "sqeuclidean").min(axis=1).sum() for k, fitted in centers.items()}
    assert (np.diff([*sse.values()]) < 0).all()
    for k in 5, 12, 20:
        assert sse[k] <= 1.01 * KMeans(k, n_init=5, random_state=0).fit(rows).inertia_
