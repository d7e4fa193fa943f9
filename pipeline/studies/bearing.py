"""Song, Su and Shi's comparison on 1,638,400 points of bearing vibration, under each reading."""

import pandas as pd

from kmresearch.datasets import Dataset
from pipeline.project import load_params
from pipeline.readings.spatial import BASELINES, READINGS
from pipeline.records import refresh_records
from pipeline.runs import plan_methods, run_study


def main(seeds: int, first_seed: int) -> None:
    plan = plan_methods("spatial", ["xjtu-sy", "femto"], READINGS)

    def compute_runs(data: Dataset) -> pd.DataFrame:
        return run_study(
            BASELINES,
            plan[data.name],
            data,
            seeds=seeds,
            reading_seeds=seeds,
            first_seed=first_seed,
        )

    refresh_records("bearing", plan, compute_runs)


if __name__ == "__main__":
    main(**load_params("bearing"))
