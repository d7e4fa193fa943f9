"""Access to run records under one reading of a source."""

import numpy as np
import pandas as pd

from kmresearch.experiment.statistics import Estimate
from pipeline.runs import Method, Reading
from pipeline.samples import bootstrap_column, estimate_column
from pipeline.variants import format_title

type Samples = dict[tuple[str, str], pd.DataFrame]  # by data set and method label


class Evidence:
    """Substitutes the reading's data sets, options and columns for the default ones.

    `inputs` collects every (data set, method, column) that was requested, after substitution.
    A reading applies to a claim if and only if it changes that set.
    """

    def __init__(self, samples: Samples, method: str, reading: Reading) -> None:
        self.samples, self.method, self.reading = samples, method, reading
        self.inputs: set[tuple[str, str, str]] = set()

    def resolve_input(self, dataset: str, method: str, column: str = "") -> tuple[str, str, str]:
        if method == self.method:
            method = Method(method, **self.reading.options).label
        resolved = (
            self.reading.datasets.get(dataset, dataset),
            self.reading.methods.get(method, method),
            self.reading.columns.get(column, column),
        )
        self.inputs.add(resolved)
        return resolved

    def select_sample(self, dataset: str, method: str) -> pd.DataFrame:
        return self.samples[self.resolve_input(dataset, method)[:2]]

    def select_values(self, dataset: str, method: str, column: str) -> np.ndarray:
        dataset, method, column = self.resolve_input(dataset, method, column)
        return self.samples[dataset, method][column].to_numpy(float)

    def bootstrap_mean(self, dataset: str, method: str, column: str) -> np.ndarray:
        dataset, method, column = self.resolve_input(dataset, method, column)
        return bootstrap_column(self.samples[dataset, method], column)

    def estimate_optimal_percent(self, dataset: str, method: str) -> Estimate:
        return estimate_column(self.select_sample(dataset, method), "is_optimal")

    def format_title(self, dataset: str) -> str:
        return format_title(self.reading.datasets.get(dataset, dataset))
