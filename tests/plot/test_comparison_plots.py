import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from kmresearch import plot
from kmresearch.plot.style import get_cluster_colors, get_method_color

SPECIAL_NAME = r"_costs $\5 or $6"
# SSEs and seconds. "slow" is dominated by SPECIAL_NAME.
METHODS = {
    "random": ([100, 140, 120], 1),
    SPECIAL_NAME: ([110] * 3, 2),
    "slow": ([130, 100, np.nan], 4),
}


@pytest.fixture(name="runs")
def create_runs():
    rows = [
        (f"d{index}", method, seed, sse, seconds, 0, (200, sse))
        for index in range(12)
        for method, (values, seconds) in METHODS.items()
        for seed, sse in enumerate(values)
    ]
    columns = ["dataset", "method", "seed", "sse", "init_seconds", "lloyd_seconds", "history"]
    return pd.DataFrame(rows, columns=columns)


def draw_plot(function, *arguments, **options):
    ax = plt.subplots()[1]
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.canvas.draw()
    return ax


def test_sse_distribution_sorts_methods_and_counts_failures(runs):
    ax = draw_plot(plot.sse_distribution, runs, "d0")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == [r"_costs \$\5 or \$6", "slow (1 failed)", "random"]
    assert ax.collections[-2].get_offsets()[:, 0].tolist() == pytest.approx([0, 40, 20])


def test_convergence_plots_the_median_history(runs):
    ax = draw_plot(plot.convergence, runs, "d0")
    assert ax.lines[0].get_ydata() == pytest.approx([100, 20])
    assert len(ax.get_legend().get_texts()) == 3
    with pytest.raises(ValueError, match="history=True"):
        plot.convergence(runs.drop(columns="history"), "d0")


def test_frontier_excludes_a_dominated_method(runs):
    frontier, restarts = draw_plot(plot.sse_against_time, runs, restarts="random").lines
    np.testing.assert_allclose(frontier.get_xydata(), [[1, 20], [2, 10]])
    np.testing.assert_allclose(restarts.get_xydata(), [[1, 20], [2, 20 / 3], [3, 0]])


@pytest.mark.parametrize(
    ("value", "texts"),
    [("excess", ["10", "15*", "20"]), ("seconds_to_best", ["3", "12*", "never"])],
)
def test_heat_map_annotates_cells(runs, value, texts):
    ax = draw_plot(plot.heat_map, runs[runs.dataset == "d0"], value)
    assert [text.get_text() for text in ax.texts] == texts


def test_bars_join_only_methods_within_the_critical_difference(runs):
    def get_bars(dataset_count):
        ax = draw_plot(plot.critical_difference, runs[: 9 * dataset_count])
        return [line.get_xdata().tolist() for line in ax.lines if line.get_linewidth() == 3]

    assert [get_bars(2), get_bars(6), get_bars(12)] == [[[1, 3]], [[1, 2], [2, 3]], []]


def test_dataset_is_required_for_multiple_cases(runs):
    with pytest.raises(ValueError, match="dataset="):
        plot.sse_distribution(runs)


def test_colors_are_distinct():
    names = ["random", "k-means++", "k-means++-classic", "spatial", "aria", "dynamic", "auto", "x"]
    assert len(set(map(get_method_color, names))) == len(names)
    assert [len(set(get_cluster_colors(k))) for k in (1, 14, 100)] == [1, 14, 100]
