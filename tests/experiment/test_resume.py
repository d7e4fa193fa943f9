import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmresearch as km
from kmresearch.experiment.record_store import RecordStore

TIMING_COLUMNS = ["init_seconds", "lloyd_seconds"]
X = np.random.default_rng(0).normal(size=(60, 2))

# No main guard. If KILL is set, the method kills its parent process at seed 20.
SCRIPT = """
import os, sys
import numpy as np
import kmresearch as km

def sample_rows(X, k, random_state):
    if random_state == 20 and "KILL" in os.environ:
        os.kill(os.getppid(), 9)
        os._exit(0)
    return X[np.random.default_rng(random_state).choice(len(X), k)]

X = np.random.default_rng(0).normal(size=(60, 2))
runs = km.compare([sample_rows, "random"], {"a": (X, 3)}, seeds=40, path="runs.csv")
runs.to_pickle("resumed.pkl")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_comparison_resumes_to_the_same_records(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)
    run = partial(subprocess.run, [sys.executable, "study.py"], cwd=tmp_path)
    assert run(env=os.environ | {"KILL": "1"}).returncode == -signal.SIGKILL
    saved = (tmp_path / "runs.csv").read_text()
    assert 1 < len(saved.splitlines()) <= 80

    run(check=True)
    assert (tmp_path / "runs.csv").read_text().startswith(saved)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 80

    def sample_rows(X, k, random_state):
        return X[np.random.default_rng(random_state).choice(len(X), k)]

    expected = km.compare([sample_rows, "random"], {"a": (X, 3)}, seeds=40).drop(
        columns=TIMING_COLUMNS
    )
    resumed = pd.read_pickle(tmp_path / "resumed.pkl").drop(columns=TIMING_COLUMNS)
    pd.testing.assert_frame_equal(resumed, expected, check_exact=True)


@pytest.fixture(name="path")
def get_record_path(tmp_path):
    return tmp_path / "runs.csv"


def run_study(path, method="random", data=(X, 3, X[:, 0] > 0), seeds=4, **options):
    return km.compare({'=a,"b"': method}, {"NA": data}, seeds, path=path, **options)


def test_saved_runs_load_exactly_and_more_seeds_add_to_them(path):
    first = run_study(path, history=True)
    pd.testing.assert_frame_equal(run_study(path, history=True), first, check_exact=True)
    assert run_study(path, seeds=6, history=True).init_seconds[:4].equals(first.init_seconds)
    saved = pd.read_csv(path)
    assert sorted(saved.seed) == list(range(6))
    assert set(saved.method) == {'\'=a,"b"'}


@pytest.mark.parametrize(
    "change",
    [
        {"method": "first"},
        {"data": (X + np.eye(60, 2) * 1e-9, 3, X[:, 0] > 0)},
        {"data": (X, 3, X[:, 1] > 0)},
        {"k": 4},
        {"scaling": "range"},
        {"algorithm": "lloyd"},
    ],
)
def test_a_change_reruns_and_loses_nothing(path, change):
    first = run_study(path)
    assert (
        run_study(path, **change)
        .drop(columns=TIMING_COLUMNS)
        .equals(run_study(None, **change).drop(columns=TIMING_COLUMNS))
    )
    assert run_study(path).equals(first)
    assert len(pd.read_csv(path)) == 8


def test_two_versions_are_never_summarized_together(path):
    run_study(path), run_study(path, "first")
    with pytest.raises(ValueError, match="mix versions"):
        km.summarize(pd.read_csv(path))


def test_a_file_truncated_at_any_offset_resumes(path):
    expected = run_study(path, seeds=2).drop(columns=TIMING_COLUMNS)
    content = path.read_bytes()
    for length in [
        *range(0, len(content), 37),
        content.index(b"\n"),
        len(content) - 2,
        len(content) - 1,
    ]:
        path.write_bytes(content[:length])
        assert run_study(path, seeds=2).drop(columns=TIMING_COLUMNS).equals(expected)
        assert sorted(pd.read_csv(path).seed) == [0, 1]


def test_line_endings_do_not_matter_but_an_edited_row_is_rerun(path):
    first = run_study(path)
    edited = path.read_bytes().replace(str(first.sse[3]).encode(), b"1.0")
    path.write_bytes(b"\xef\xbb\xbf" + edited.replace(b"\n", b"\r\n"))
    resumed = run_study(path)
    assert resumed.sse.equals(first.sse)
    assert (resumed.init_seconds == first.init_seconds)[first.sse != first.sse[3]].all()


def test_another_file_is_not_modified(path):
    path.write_text("height,weight\n1,2")
    with pytest.raises(ValueError, match="choose another path"):
        run_study(path)
    assert path.read_text() == "height,weight\n1,2"


@pytest.mark.filterwarnings("ignore:.* failed in")
def test_a_failure_is_saved_once_and_retried(path):
    for _ in range(2):
        run_study(path, partial(km.init.METHODS["random"], no_such_option=1))
    assert pd.read_csv(path).error.str.contains("no_such_option").tolist() == [True] * 4


def test_a_format_1_file_of_version_0_1_loads_completely_and_keeps_its_runs(path):
    content = Path(__file__).with_name("runs_format_1.csv").read_bytes()
    path.write_bytes(content)
    expected = pd.read_csv(path, keep_default_na=False, dtype=str)
    store = RecordStore(path)
    assert sum(map(len, store.results.values())) == len(expected) == 8
    for row in expected.to_dict("records"):
        for name, value in store.results[row["fingerprint"]][int(row["seed"])]._asdict().items():
            if isinstance(value, float):
                assert value == pytest.approx(float(row[name] or "nan"), rel=0, abs=0, nan_ok=True)
            elif name == "history":
                assert " ".join(map(str, value)) == row[name]
            else:
                assert ("" if value is None else str(value)) == row[name]

    datasets = {"line": ([[0.0], [2], [3], [10]], 2, list("aaab"))}
    runs = km.compare(["random"], datasets, seeds=3, history=True, path=path)
    assert runs.sse.tolist() == pytest.approx([14 / 3] * 3)
    assert path.read_bytes().startswith(content)
    assert sum(map(len, RecordStore(path).results.values())) == 8 + 3
