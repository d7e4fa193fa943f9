import os

import pandas as pd
import pytest

from kmresearch.datasets import DatasetUnavailable, load_dataset
from pipeline import fetch
from pipeline.project import get_results_directory
from pipeline.records import describe_provenance, read_records, refresh_records


def count_rows(data):
    return pd.DataFrame({"rows": [len(data.X)], "third": 1 / 3, "fit_seconds": 0.012345})


def create_failing_loader(error):
    def load(name):
        if name == "wine":
            raise error
        return load_dataset(name)

    return load


def test_records_of_an_unavailable_dataset_are_retained_and_marked(empty_project):
    path = empty_project / "data/results/rows.csv"
    refresh_records("rows", ["wine", "iris", "wilt"], count_rows)
    complete = path.read_text()
    assert complete.splitlines() == [
        "dataset,rows,third,fit_seconds,recomputed",
        "wine,178,0.33333333,0.0123,True",
        "iris,150,0.33333333,0.0123,True",
    ]
    load = create_failing_loader(DatasetUnavailable("wine"))
    refresh_records("rows", ["wine", "iris"], count_rows, load)
    assert path.read_text() == complete.replace("True", "False", 1)
    assert describe_provenance(read_records("rows")).endswith(": wine.")
    refresh_records("rows", ["wine", "iris"], count_rows)
    assert path.read_text() == complete


@pytest.mark.parametrize("error_type", [KeyError, ValueError, OSError, KeyboardInterrupt])
def test_any_other_error_stops_the_stage_and_preserves_the_records(empty_project, error_type):
    refresh_records("rows", ["wine"], count_rows)
    with pytest.raises(error_type):
        refresh_records("rows", ["iris", "wine"], count_rows, create_failing_loader(error_type()))
    assert read_records("rows")[["rows", "recomputed"]].to_numpy().tolist() == [[178, True]]


def test_a_malformed_data_file_is_an_error_in_every_stage(empty_project, monkeypatch):
    monkeypatch.setenv("KMRESEARCH_DATA", str(empty_project))
    (empty_project / "letter-recognition.data").write_text("A,1,2\nB,3,4\n")
    with pytest.raises(ValueError, match="letter"):
        refresh_records("rows", ["letter"], count_rows)
    with pytest.raises(ValueError, match="letter"):
        fetch.main()


def test_fetch_lists_each_unavailable_dataset(empty_project, capsys):
    fetch.main()
    missing = (get_results_directory() / "missing/uci.txt").read_text().split()
    assert missing == ["wilt", "avila", "letter", "activity"]
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 20
    assert all("https://" in line and os.environ["KMRESEARCH_DATA"] in line for line in lines)
