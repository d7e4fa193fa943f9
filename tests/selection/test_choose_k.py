"""The recommended k, and the notes that qualify it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import kmresearch as km
from pipeline.mixtures import FAMILIES, generate_mixture

THREE_BLOBS = make_blobs(600, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)[0]
TWELVE_BLOBS = make_blobs(1200, 5, centers=12, random_state=1)[0]


def test_separated_clusters_give_a_unanimous_choice():
    choice = km.choose_k(THREE_BLOBS, range(1, 9), random_state=0)
    assert (choice.k, choice.notes, repr(choice)) == (3, [], "Recommended k = 3")
    assert set(choice.best.values()) == {3} and len(choice.best) == 8
    assert not (choice.disagree or choice.at_edge or choice.no_clusters or choice.sampled)
    assert sorted(choice.centres.round().tolist()) == [[0, 0], [0, 10], [10, 0]]
    assert list(choice.scores.index) == list(range(1, 9))
    assert choice.scores.loc[2:].notna().all(axis=None)


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_families_give_the_true_k(family):
    data = generate_mixture(family, seed=0)
    choice = km.choose_k(data.X, range(1, data.k + 4), random_state=0)
    assert (choice.k, choice.no_clusters) == (data.k, data.k == 1)


@pytest.mark.parametrize("name", ["s3", "s4", "a1", "unbalance", "dim32"])
def test_franti_sets_give_the_true_k(shared_data, name):
    data = km.load_dataset(name)
    assert km.choose_k(data.X, range(2, 2 * data.k + 1), random_state=0).k == data.k


@pytest.mark.parametrize(
    ("X", "ks"),
    [
        (np.random.default_rng(0).random((3000, 2)), range(2, 11)),
        (np.random.default_rng(0).random((5000, 1)), range(2, 61)),
        (np.random.default_rng(0).normal(size=(80, 300)), range(2, 8)),
        (np.random.default_rng(0).normal(3, 1, (3000, 3)).round(), range(2, 11)),
    ],
    ids=["uniform", "uniform line", "more columns than rows", "integers"],
)
def test_unimodal_data_has_no_clusters_even_if_ks_omits_one(X, ks):
    choice = km.choose_k(X, ks, random_state=0)
    assert choice.no_clusters and choice.k in ks and not choice.at_edge
    assert "no clusters" in repr(choice)


@pytest.mark.parametrize(("ks", "k"), [(range(4, 12), 11), (range(15, 20), 15), ([1], 1)])
def test_best_k_at_the_edge_is_reported(ks, k):
    choice = km.choose_k(TWELVE_BLOBS, ks, random_state=0)
    assert choice.k == k and choice.at_edge and not choice.no_clusters
    assert "edge" in repr(choice)


def test_ks_may_have_gaps_duplicates_and_any_order():
    choice = km.choose_k(THREE_BLOBS, np.array([12, 2, 6, 2]), random_state=0)
    assert list(choice.scores.index) == [2, 6, 12]
    assert "k = 3, in a gap in the range" in repr(choice)


def test_disagreeing_criteria_are_reported():
    nested = make_blobs(800, centers=[[0, 0], [8, 0], [200, 0], [208, 0]], random_state=0)[0]
    choice = km.choose_k(nested, range(2, 9), random_state=0)
    assert choice.k == 4 and choice.disagree and "silhouette 2" in repr(choice)


def test_overlapping_clusters_are_reported_as_weak(shared_data):
    choice = km.choose_k(km.load_dataset("letter").X, [2, 10, 20], random_state=0)
    assert not choice.no_clusters and "weak" in repr(choice)


def test_outliers_get_centers_and_a_note():
    choice = km.choose_k(np.r_[THREE_BLOBS, [[900, 0], [0, -900]]], range(1, 10), random_state=0)
    assert choice.k == 5 and "2 of the 5 clusters hold only outliers" in repr(choice)


def test_sampling_is_reported_and_keeps_a_small_distant_cluster():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(100_000, 2)), rng.normal(500, 1, (8, 2))]
    choice = km.choose_k(X, range(1, 5), random_state=0)
    assert choice.k == 2 and choice.sampled
    assert "weighted sample" in repr(choice) and "5,000 of the 100,008 rows" in repr(choice)
    expected_sse = sum(((part - part.mean(axis=0)) ** 2).sum() for part in (X[:-8], X[-8:]))
    assert choice.scores["sse"][2] == pytest.approx(expected_sse)


def test_sampling_can_be_disabled():
    X, y = make_blobs(5500, centers=[[0, 0], [30, 0]], random_state=0)
    choice = km.choose_k(X, [2], random_state=0, sample=False)
    assert not choice.sampled
    assert choice.scores["silhouette"][2] == pytest.approx(km.silhouette_score(X, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "k", "note"),
    [
        ([5], 1, "too few rows"),
        ([0, 1, 10, 11], 2, "too few rows"),
        ([7] * 50, 1, "no clusters"),
        ([0, 10, 20] * 30, 3, "distinct rows in X is 3"),
    ],
)
def test_few_rows_or_few_distinct_rows(values, k, note):
    choice = km.choose_k(np.c_[values], random_state=0)
    assert choice.k == k and note in repr(choice)
    assert choice.scores.index[-1] == len(set(values))
    plt.close(choice.plot().figure)


@pytest.mark.parametrize(
    "X",
    [
        THREE_BLOBS * 1e-130,
        THREE_BLOBS * 1e140,
        THREE_BLOBS + 1e12,
        THREE_BLOBS.tolist(),
        pd.DataFrame(THREE_BLOBS),
    ],
)
def test_scale_and_container_do_not_change_k(X):
    assert km.choose_k(X, range(1, 7), random_state=0).k == 3


def test_float32_stays_float32():
    assert km.choose_k(np.float32(THREE_BLOBS), [3], random_state=0).centres.dtype == np.float32


def test_a_seed_gives_the_same_bits_at_any_thread_count():
    X = np.random.default_rng(0).random((4000, 4))
    tables = []
    for threads in 1, 3:
        with km.thread_limit(threads):
            tables.append(km.choose_k(X, range(1, 9), random_state=0).scores)
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize(
    ("X", "ks", "message"),
    [
        (THREE_BLOBS, [], "ks is empty"),
        (THREE_BLOBS, 5, r"such as range\(2, 11\)"),
        (THREE_BLOBS, [0, 1], "at least 1"),
        (THREE_BLOBS, [2.5], "ks.*2.5"),
        (THREE_BLOBS, range(2, 10**12), "at most 1000"),
        (THREE_BLOBS[:3], [4, 5], "distinct rows in X is 3"),
        ([[0, 0], [1, np.nan]], [1], "row 1, column 1"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(X, ks, message):
    with pytest.raises((ValueError, TypeError), match=message):
        km.choose_k(X, ks)


def test_plot_marks_each_criterions_choice_on_the_given_axes():
    choice = km.choose_k(TWELVE_BLOBS, range(2, 9), random_state=0)
    figure, ax = plt.subplots()
    assert choice.plot(ax) is ax
    marked_ks = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert marked_ks[::-1] == list(choice.best.values())
    plt.close(figure)
