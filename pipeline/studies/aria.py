"""Wang, Liu and Zhao's comparison at four sizes, with Iris, Wine and a control."""

import pandas as pd

from kmresearch.datasets import Dataset
from pipeline.project import load_params
from pipeline.readings.aria import DATASETS, READINGS, create_control
from pipeline.records import refresh_records
from pipeline.runs import Method, plan_methods, run_study
from pipeline.variants import load_variant


def main(seeds: int, reading_seeds: int, first_seed: int) -> None:
    plan = plan_methods("aria", DATASETS, READINGS)

    def compute_runs(data: Dataset) -> pd.DataFrame:
        baselines = [Method("random")]
        counts: dict = {"seeds": reading_seeds, "reading_seeds": reading_seeds}
        if data.name in DATASETS:  # the other draws belong to other readings
            baselines.append(create_control())
            counts["seeds"] = seeds
        return run_study(baselines, plan[data.name], data, **counts, first_seed=first_seed)

    refresh_records("aria", plan, compute_runs, load_variant)


if __name__ == "__main__":
    main(**load_params("aria"))
