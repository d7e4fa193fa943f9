"""The benchmarks' scoring, record files and Python 3.14 subprocess."""

import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import contenders, fit, results
from benchmarks.cases import Case

X = np.array([[0.0], [2], [10], [14]])
MOCK_AOCL = """
class kmeans:
    def __init__(self, k, C, max_iter, **options):
        self.cluster_centres = C + max_iter

    def fit(self, X):
        pass
"""


def test_reference_sse_uses_the_nearest_center():
    assert results.compute_reference_sse(X, [[12], [1]]) == 1 + 1 + 4 + 4


def test_update_replaces_only_rows_with_the_same_key(tmp_path, monkeypatch):
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)
    results.update_results("test", pd.DataFrame({"case": [1, 1, 2], "sse": [1, 2, 3]}), ["case"])
    results.update_results("test", pd.DataFrame({"case": [1, 0], "sse": [4, 5]}), ["case"])
    assert results.read_results("test").to_numpy().tolist() == [[0, 5], [1, 4], [2, 3]]


def test_subprocess_returns_the_centers_or_reports_a_missing_peer(tmp_path, monkeypatch):
    monkeypatch.setattr(contenders, "PYTHON_314_PATH", Path(sys.executable))
    with pytest.raises(ModuleNotFoundError, match="aoclda"):
        contenders.measure_contender("AOCL Lloyd", X, X[:2], 7, math.inf)
    (tmp_path / "aoclda").mkdir()
    (tmp_path / "aoclda/clustering.py").write_text(MOCK_AOCL)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    measurement = contenders.measure_contender("AOCL Lloyd", X, X[:2], 7, math.inf)
    assert measurement.centers.tolist() == [[7], [9]]


def test_records_compare_each_sse_with_exact_lloyd(tmp_path, monkeypatch):
    monkeypatch.setattr(contenders, "PYTHON_314_PATH", tmp_path / "absent")
    monkeypatch.setitem(contenders.CONTENDERS, "wrong", lambda X, centers, count: 0 * centers)
    monkeypatch.setattr(fit, "CONTENDERS", ["kmresearch", "wrong", "AOCL Lloyd"])
    exact, wrong, absent = fit.measure_case(Case("iris", 1))
    assert exact["sse"] == pytest.approx(681.3706)  # The total sum of squares of Fisher's Iris.
    assert (exact["agrees"], wrong["agrees"], absent["absent"]) == (True, False, "not installed")
