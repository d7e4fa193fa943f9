"""Song, Su and Shi's comparison on their 2-D set and five UCI sets, under each reading."""

import pandas as pd

from kmresearch.datasets import Dataset
from pipeline.project import load_params
from pipeline.readings.spatial import BASELINES, BLOBS, READINGS, UCI_DATASETS
from pipeline.records import refresh_records
from pipeline.runs import plan_methods, run_study
from pipeline.variants import load_variant


def main(seeds: int, reading_seeds: int, draws: int, first_seed: int) -> None:
    plan = plan_methods("spatial", [BLOBS, *UCI_DATASETS], READINGS)

    def compute_runs(data: Dataset) -> pd.DataFrame:
        counts: dict = {"seeds": seeds, "reading_seeds": reading_seeds}
        if data.name.startswith("overlapping-blobs"):
            counts = dict.fromkeys(counts, draws)
        return run_study(BASELINES, plan[data.name], data, **counts, first_seed=first_seed)

    refresh_records("spatial", plan, compute_runs, load_variant)


if __name__ == "__main__":
    main(**load_params("spatial"))
