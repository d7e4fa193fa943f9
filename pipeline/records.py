"""Run records in data/results. They are committed, so they are available without the data files."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from kmresearch.datasets import Dataset, DatasetUnavailable, load_dataset
from kmresearch.export import write_atomically
from pipeline.project import get_results_directory

# Enough to distinguish local optima, and too few to expose a processor's rounding.
SIGNIFICANT_DIGITS = 8


def read_records(name: str) -> pd.DataFrame:
    return pd.read_csv(get_results_directory() / f"{name}.csv")


def write_records(name: str, records: pd.DataFrame) -> None:
    """Write data/results/<name>.csv, with seconds rounded to three significant digits."""
    seconds = {
        column: records[column].map("{:.3g}".format, na_action="ignore")
        for column in records
        if "seconds" in column
    }
    text = records.assign(**seconds).to_csv(
        index=False, float_format=f"%.{SIGNIFICANT_DIGITS}g", lineterminator="\n"
    )
    write_atomically(get_results_directory() / f"{name}.csv", text)


def refresh_records(
    name: str,
    datasets: Iterable[str],
    compute: Callable[[Dataset], pd.DataFrame],
    load: Callable[[str], Dataset] = partial(load_dataset, download=False),  # noqa: B008
) -> None:
    """Write `compute(load(dataset))` for each data set, with columns `dataset` and `recomputed`.

    If `load` raises `DatasetUnavailable`, that data set keeps its previous records. Any other
    exception propagates and leaves the file unchanged.
    """
    exists = (get_results_directory() / f"{name}.csv").exists()
    previous = read_records(name) if exists else pd.DataFrame({"dataset": []})
    parts = []
    for dataset in datasets:
        try:
            data = load(dataset)
        except DatasetUnavailable:
            retained = previous[previous["dataset"] == dataset]
            print(f"{name}: {dataset} is unavailable; retained {len(retained)} previous records")
            parts.append(retained.assign(recomputed=False))
        else:
            parts.append(compute(data).assign(dataset=dataset, recomputed=True))
    records = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    columns = records.columns.drop(["dataset", "recomputed"])
    write_records(name, records[["dataset", *columns, "recomputed"]])


def describe_provenance(records: pd.DataFrame) -> str:
    """Return a sentence that names the data sets whose records were retained, not recomputed."""
    retained = records.loc[~records["recomputed"], "dataset"].unique()
    if not len(retained):
        return "Every record was recomputed by the last run of the pipeline."
    return f"Not recomputed by the last run, which lacked their files: {', '.join(retained)}."
