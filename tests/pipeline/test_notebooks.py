"""The notebooks under other parameters. nbval covers the defaults."""

import json
import re

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from kmresearch import KMeans, load_dataset
from kmresearch.datasets import DatasetUnavailable
from pipeline.gallery import format_gallery
from pipeline.notebook.execute import execute_notebook
from pipeline.notebook.experiment import Experiment
from pipeline.notebook.parameters import parse_list
from pipeline.notebook.report import Report
from pipeline.runs import Method

PAPER_NOTEBOOKS = ["01_spatial", "02_aria", "03_dynamic"]


@pytest.fixture
def user_file(tmp_path):
    """Three separated groups with a text column, an incomplete row, and markup in the name."""
    X = np.random.default_rng(0).normal(size=(90, 3)) + 9 * np.eye(3).repeat(30, axis=0)
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=np.repeat(list("xyz"), 30))
    table.loc[5, "a"] = None
    table.to_csv(path := tmp_path / "my, <b>$x$.csv", index=False)
    return str(path)


@pytest.mark.parametrize("name", PAPER_NOTEBOOKS)
def test_wine_at_k_4(run_notebook, tmp_path, name):
    text = run_notebook(name, datasets="wine", k=4, seeds=12, output_directory=str(tmp_path))
    assert re.search(r"Relative to a random start, .* on Wine \(k = 4\)", text)
    outcomes = pd.read_csv(tmp_path / name / "outcomes.csv")
    assert list(outcomes["data set"]) == ["Wine (k = 4)"]
    method, X = name[3:], load_dataset("wine").X
    sse, baseline_sse = (
        np.mean([KMeans(4, init=init, random_state=seed).fit(X).inertia_ for seed in range(12)])
        for init in (method, "random")
    )
    metrics = json.loads((tmp_path / name / "metrics.json").read_text())
    assert metrics[f"{method}_sse_ratio"] == pytest.approx(sse / baseline_sse, abs=1e-3)


@pytest.mark.parametrize("name", [*PAPER_NOTEBOOKS, "07_leaderboard"])
def test_a_file_without_classes(run_notebook, tmp_path, capsys, user_file, name):
    options = {"methods": "random,aria"} if name == "07_leaderboard" else {"other_readings": False}
    options |= {"scaling": "range", "output_directory": str(tmp_path)}
    text = run_notebook(name, datasets=user_file, k=3, seeds=3, **options)
    assert r"Data: my, \<b\>\$x\$.csv (k = 3)" in text and "<b>" not in text
    assert "89 of 90 rows" in capsys.readouterr().out


def test_the_tutorial_takes_points_and_k(run_notebook, tmp_path):
    parameters = {"points": "[[0], [1], [10], [12]]", "k": 2, "output_directory": str(tmp_path)}
    text = run_notebook("04_tutorial", **parameters)
    assert r"ends at \[1 2\] \[3 4\], with SSE 2.50" in text and "no improvement" in text


@pytest.mark.parametrize("options", [{}, {"k": 2, "method": "k-medoids", "scaling": "range"}])
def test_your_data_writes_a_labeled_copy(run_notebook, tmp_path, monkeypatch, options):
    monkeypatch.setenv("KMRESEARCH_FIGURES", str(tmp_path / "gallery"))
    # Only the columns of small variance have clusters, so finding them requires scaling.
    rows = [
        f"{i % 2},{i % 2 + i / 1000},{i % 2 + i % 7 / 100},{i * 7919 % 1000}" for i in range(60)
    ]
    (path := tmp_path / "t.csv").write_text("\n".join([r"kind,$\a$,b,noise", *rows, "0,,1,1"]))
    options = {"label_column": "kind", "largest_k": 3, **options}
    run_notebook("10_your_data", path=str(path), output_directory=str(tmp_path), **options)

    _, *lines, last = (tmp_path / "t_clustered.csv").read_text().splitlines()
    assert [line[:-2] for line in lines] == rows and last == "0,,1,1,"
    assert len({(line[0], line[-1]) for line in lines}) == len({line[-1] for line in lines}) == 2
    assert (tmp_path / "t_figures/clusters.png").exists()
    assert not (tmp_path / "gallery").exists()


@pytest.mark.parametrize("value", ["iris, 109", ["iris", 109], "['iris', 109]", "iris,109,iris,"])
def test_lists_may_be_strings(value):
    assert parse_list(value) == ["iris", "109"]


def test_only_missing_runs_are_computed():
    methods = {"a": Method("random"), "b": Method("aria", radius=0.3)}
    recorded_count = len(Experiment("aria", "wine").compare_methods({"a": methods["a"]}))
    runs = Experiment("aria", "wine", 3, recorded_count + 2).compare_methods(methods, measure=False)
    assert runs.groupby("method").is_recorded.sum().to_dict() == {"a": recorded_count, "b": 0}
    assert list(runs.seed) == 2 * list(range(recorded_count + 2))
    scaled = Experiment("aria", "wine", seeds=2, scaling="z-score").compare_methods(methods)
    assert not scaled.is_recorded.any() and (scaled.sse < 178 * 13).all()


def test_an_unavailable_dataset_is_omitted_only_if_runs_are_missing(capsys):
    methods = {"spatial": Method("spatial")}
    assert set(Experiment("spatial", "wilt", 2).compare_methods(methods).dataset) == {
        "Wilt (k = 2)"
    }
    runs = Experiment("spatial", "wilt,wine", 5, 2).compare_methods(methods)
    assert set(runs.dataset) == {"Wine (k = 5)"} and "Omitted Wilt" in capsys.readouterr().out
    with pytest.raises(DatasetUnavailable):
        Experiment("spatial", "wilt", 5).compare_methods(methods)


def test_a_file_needs_k_or_a_label_column(user_file):
    methods = {"spatial": Method("spatial")}
    with pytest.raises(ValueError, match="set the parameter k or label_column"):
        Experiment("spatial", [user_file]).compare_methods(methods)
    runs = Experiment("spatial", user_file, seeds=2, label_column="kind").compare_methods(methods)
    assert runs[["n", "d", "k", "accuracy"]].to_numpy().tolist() == 2 * [[89, 3, 3, 1]]


def test_a_report_is_reproducible_and_stays_in_the_output_directory(empty_project):
    def write_report():
        with plt.rc_context():
            report = Report("demo")
            report.add_figure(plt.subplots(figsize=(1, 1))[0], "empty", "No data.")
            report.add_table(pd.DataFrame({"x": [0.5]}, index=["a"]), "half", "One half.")
        return {path.name: path.read_bytes() for path in report.directory.iterdir()}

    files = write_report()
    assert files == write_report()
    assert {"empty.png", "empty.pdf", "half.md", "half.tex"} < files.keys()
    assert files["half.csv"] == b",x\na,0.5\n"
    assert {path.name for path in empty_project.iterdir()} == {"dvc.yaml", "output"}
    page = format_gallery(empty_project / "output")
    assert page.index("(demo/empty.png)") < page.index("One half.") < page.index("| a | 0.5 |")


def test_the_stage_sets_parameters_in_place_and_is_reproducible(tmp_path):
    path = tmp_path / "square.ipynb"
    cells = [
        new_code_cell('x = [\n"é"]  # côté\ny = 2', metadata={"tags": ["parameters"]}),
        new_code_cell("print(x * y)"),
    ]
    nbformat.write(new_notebook(cells=cells), path)
    execute_notebook(path, {"x": 7})
    expected = path.read_text()
    parameters, result = nbformat.read(path, 4).cells
    assert (parameters.source, result.outputs[0].text) == ("x = 7  # côté\ny = 2", "14\n")
    execute_notebook(path, {"x": 7})
    with pytest.raises(SystemExit, match="no parameter .*'z'.* takes .*'x'"):
        execute_notebook(path, {"z": 7})
    assert path.read_text() == expected
