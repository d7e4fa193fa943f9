import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from kmresearch.scaling import scale


@pytest.mark.parametrize(
    ("scaling", "scaler"), [("z-score", StandardScaler), ("range", MinMaxScaler)]
)
@pytest.mark.parametrize("unit", [1, 1e-100, 1e100])
def test_scaling_equals_scikit_learn_in_any_unit(scaling, scaler, unit):
    X = np.random.default_rng(0).normal(5, [1, 100, 0], size=(30, 3)) + 0.1
    argument = X * unit
    np.testing.assert_allclose(scale(argument, scaling), scaler().fit_transform(X), atol=1e-12)
    np.testing.assert_array_equal(argument, X * unit)


def test_float32_stays_float32_far_from_the_origin():
    scaled = scale(np.float32([[1e7], [1e7 + 2]]), "z-score")
    assert scaled.dtype == np.float32
    assert scaled.tolist() == [[-1], [1]]


def test_unknown_scaling_is_rejected():
    with pytest.raises(ValueError, match="z-score"):
        scale([[1.0]], "zscore")
