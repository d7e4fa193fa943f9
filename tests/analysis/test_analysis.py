import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

from kmresearch import analysis, plot, read_table
from kmresearch.scaling import scale

N = 12
AGES = [31, 45, 22, 58, 36, 41, 29, 63, 50, 27, 39, 48]
TABLE = pd.DataFrame(
    {
        "n": range(1, N + 1),
        "CustomerID": [907, 12, 907, *range(300, 390, 10)],
        "zip": ["01234", "20500"] * 6,
        "city": ["Oslo", "Lima"] * 6,
        "joined": ["2024-01-31"] * N,
        "country": 47,
        "notes": np.nan,
        "bonus": [1.5, 2.5] + [np.nan] * 10,
        "segment": [1, 2, 3] * 4,
        "age": AGES,
        "paid": [10.5, np.nan, np.inf, *np.arange(9) * 1000.0],
    }
)


def test_each_excluded_column_has_a_reason():
    choice = analysis.choose_columns(TABLE, label="segment")
    assert list(choice.index[choice["used"]]) == ["age", "paid"]
    assert choice["reason"].str.extract("([a-z ]+)")[0].tolist() == [
        *["identifier"] * 3,
        *["text", "dates", "constant", "empty", "mostly missing", "label column"],
        *["numbers"] * 2,
    ]


@pytest.mark.parametrize("read", [pd.read_csv, read_table])
def test_the_saved_index_of_a_filtered_table_is_excluded(tmp_path, read):
    TABLE.loc[TABLE["age"] > 40, ["age", "paid"]].to_csv(tmp_path / "t.csv")
    assert analysis.choose_columns(read(tmp_path / "t.csv"))["used"].tolist() == [False, True, True]


def test_requested_columns_are_used():
    choice = analysis.choose_columns(TABLE, "n, zip")
    assert analysis.complete_rows(TABLE, choice).iloc[0].to_dict() == {"n": 1, "zip": 1234}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"columns": ["agee"]}, "Did you mean 'age'"),
        (TABLE, {"columns": ["city"]}, "Remove 'city' from"),
        (TABLE, {"columns": ["age"], "label": "age"}, "is the label column"),
        (TABLE, {"columns": ["notes"]}, "two complete rows"),
        (TABLE[["city"]], {}, "no column to cluster.*'city': text"),
    ],
)
def test_invalid_selection_raises_an_actionable_error(table, options, message):
    with pytest.raises(ValueError, match=message):
        analysis.complete_rows(table, analysis.choose_columns(table, **options))


def test_incomplete_rows_are_named_by_their_number_in_the_file():
    choice = analysis.choose_columns(TABLE)
    missing = analysis.missing_rows(TABLE, choice, np.arange(N) + 5)
    assert missing.iloc[:, 0].to_dict() == {6: "paid", 7: "paid"}
    assert list(analysis.complete_rows(TABLE, choice).index) == [0, *range(3, N)]


def test_a_dominant_column_triggers_a_warning():
    values = pd.DataFrame({"m": [0.0, 1], "mm": [0.0, 7]})
    assert analysis.column_weights(values, scale(values, "z-score")).to_numpy().tolist() == [
        pytest.approx([2, 50]),
        pytest.approx([98, 50]),
    ]
    with pytest.warns(UserWarning, match="'mm' accounts for 98%"):
        analysis.column_weights(values, scale(values, "none"))


def test_profiles_are_in_the_original_units():
    values, labels = pd.DataFrame({r"$\x$": [0.0, 2, 10, 12]}), np.array([0, 0, 1, 1])
    means = analysis.profiles(values, labels).iloc[0]
    assert means.to_dict() == {"cluster 0": 1, "cluster 1": 11, "all rows": 6}
    ax = plot.profiles(values, labels)
    ax.figure.canvas.draw()
    assert ax.images[0].get_array()[0].tolist() == pytest.approx([-5 / 26**0.5, 5 / 26**0.5])
    plt.close(ax.figure)


def test_labels_are_never_paired_with_the_wrong_rows():
    values = pd.DataFrame({"x": [0.0, 1, 100, 101]}, [0, 2, 3, 4])
    with pytest.raises(ValueError, match="another index"):
        analysis.profiles(values, pd.Series([0, 0, 1, 1]))
    model = analysis.make_model("k-means", 2).fit(scale(values - 200, "z-score"))
    with pytest.raises(ValueError, match="scaled alike"):
        analysis.stability(model, values.to_numpy() - 200)


def test_agreement_excludes_unknown_classes():
    known = pd.Series(["a", "a", None, "b", "b"], name="kind")
    ari, counts = analysis.agreement(known, np.array([1, 1, 1, 0, 0]))
    assert ari == 1
    assert counts.to_dict("list") == {"cluster 0": [0, 2], "cluster 1": [2, 0]}


def test_sampled_silhouettes_are_exact_and_cover_a_tiny_cluster(monkeypatch):
    monkeypatch.setattr(analysis.diagnostics, "MAX_SILHOUETTE_PAIRS", 30_000)
    labels = np.repeat([0, 1], [497, 3])
    X = np.random.default_rng(0).normal(size=(500, 2)) + 8 * labels[:, None]
    table = analysis.silhouettes(X, labels)
    assert table.groupby("cluster").size().tolist() == [30, 3]
    assert table.groupby("cluster")["weight"].sum().tolist() == pytest.approx([497, 3])
    np.testing.assert_allclose(table["silhouette"], silhouette_samples(X, labels)[table.index])
    with pytest.raises(ValueError, match="analysis.silhouettes"):
        plot.silhouettes(table["silhouette"].to_numpy())
    ax = plot.silhouettes(table)
    assert ax.lines[1].get_xdata()[0] == pytest.approx(
        silhouette_samples(X, labels).mean(), abs=0.03
    )
    plt.close(ax.figure)


@pytest.mark.parametrize("method", ["k-means", "k-medoids"])
def test_separated_clusters_are_stable_and_partitions_of_noise_are_not(method):
    noise = np.random.default_rng(0).normal(size=(200, 4))

    def compute_overlap(X):
        model = analysis.make_model(method, 2).fit(X)
        table = analysis.quality(
            analysis.silhouettes(X, model.labels_), analysis.stability(model, X)
        )
        assert table["rows"].sum() == 200
        return table["mean overlap"]

    assert compute_overlap(noise + np.repeat([[0], [20]], 100, axis=0)).tolist() == [1, 1]
    assert compute_overlap(noise).max() < 0.75
