"""The dynamic start against a random one on Wine and Iris, under each reading."""

import pandas as pd

from kmresearch.datasets import Dataset
from pipeline.project import load_params
from pipeline.readings.dynamic import DATASETS, READINGS
from pipeline.records import refresh_records
from pipeline.runs import Method, plan_methods, run_study


def main(**counts: int) -> None:
    plan = plan_methods("dynamic", DATASETS, READINGS)

    def compute_runs(data: Dataset) -> pd.DataFrame:
        return run_study([Method("random")], plan[data.name], data, **counts, measure=False)

    refresh_records("dynamic", plan, compute_runs)


if __name__ == "__main__":
    main(**load_params("dynamic"))
