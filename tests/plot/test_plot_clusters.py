import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb

from kmresearch import plot


def test_two_columns_are_not_projected_and_names_are_escaped():
    X = pd.DataFrame({r"$\oops$": [0.0, 1, 9], "y": [3.0, 4, 5]})
    ax = plot.clusters(X, ["a", "a", r"$\b$"], [[0.5, 3.5], [9, 5]])
    ax.figure.canvas.draw()
    rows, centers = (points.get_offsets() for points in ax.collections)
    assert rows.tolist() == X.to_numpy().tolist()
    assert centers.tolist() == [[0.5, 3.5], [9, 5]]


@pytest.mark.parametrize("constant", [0, 1712345678123456789.0, 9.96921e36])
def test_projection_preserves_distances_in_an_offset_plane(constant):
    X = np.array([[0, 0, 0, constant], [3, 0, 4, constant], [0, 12, 0, constant]] * 20) + 1e9
    points = plot.clusters(X, [0, 1, 2] * 20).collections[0].get_offsets()
    assert np.linalg.norm(points[1:3] - points[0], axis=1) == pytest.approx([5, 12])


def test_one_column_is_drawn_against_the_row_index():
    points = plot.clusters([[4], [7]], [0, 1]).collections[0].get_offsets()
    assert points.tolist() == [[4, 0], [7, 1]]


def test_density_image_shows_an_outlier_in_its_cluster_color():
    X = np.vstack([np.random.default_rng(0).normal(size=(30_000, 2)), [100, 100]])
    corner = plot.clusters(X, [0] * 30_000 + [1]).images[0].get_array()[-1, -1]
    assert corner[:3].tolist() == pytest.approx(to_rgb(plot.get_cluster_colors(2)[1]))
    assert corner[3] >= 0.25


def test_density_image_of_a_huge_constant_column_has_a_nonzero_height():
    X = np.column_stack([np.arange(20_001), np.full(20_001, 1.7e18)])
    _, _, bottom, top = plot.clusters(X, np.zeros(len(X))).images[0].get_extent()
    assert bottom == 1.7e18 < top


def test_wrong_label_count_is_rejected():
    with pytest.raises(ValueError, match="labels has 2 values, expected 3"):
        plot.clusters([[0], [1], [2]], [0, 1])


@pytest.mark.parametrize("constant", [0.1, 1712345678123456789.0, 9.96921e36])
def test_profiles_are_z_scores_and_zero_for_a_constant_column(constant):
    values = pd.DataFrame({"constant": constant, "x": [0] * 7 + [4] * 28})
    z_scores = plot.profiles(values, [0] * 7 + [1] * 28).images[0].get_array()
    np.testing.assert_allclose(z_scores, [[-2, 0.5], [0, 0]])  # x has mean 3.2 and std 1.6.
