"""A notebook's runs: the committed records where they match its parameters, else new runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmresearch.datasets import Dataset, DatasetUnavailable
from kmresearch.scaling import SCALINGS, scale
from kmresearch.validation import check_choice, check_count
from pipeline.notebook.parameters import is_file_path, load_input, parse_list
from pipeline.records import describe_provenance, read_records
from pipeline.runs import Method, Reading, check_runs, run_methods
from pipeline.samples import add_derived_columns
from pipeline.variants import format_title, is_stand_in

DEFAULT_SEED_COUNT = 20


class Case(NamedTuple):
    """A data set, and a number of clusters or None for its number of classes."""

    name: str
    k: int | None


class Experiment:
    """The cases that a notebook's parameters select. `cases` maps each title to its `Case`.

    With `seeds=None`, a method uses all its records, or `DEFAULT_SEED_COUNT` new runs if it has
    none. `load(name)` is called only if runs are missing or a figure needs the rows.
    """

    def __init__(
        self,
        record_name: str,
        datasets: Any,
        k: Any = None,
        seeds: int | None = None,
        scaling: str = "none",
        label_column: str | None = None,
        load: Callable[[str], Dataset] | None = None,
    ) -> None:
        self.records = read_records(record_name)
        self.seeds = None if seeds is None else check_count("seeds", seeds)
        self.scaling = check_choice("scaling", scaling, SCALINGS)
        self.load = cache(load or partial(load_input, label_column=label_column))
        names = [name if is_file_path(name) else name.lower() for name in parse_list(datasets)]
        counts = parse_list([] if k is None else k)
        if not names or not all(count.isdecimal() for count in counts):
            raise ValueError(f"Expected data sets, and integers for k; got {datasets=} and {k=}.")
        titles = [Path(name).name if is_file_path(name) else format_title(name) for name in names]
        self.cases = {}
        for name, title in zip(names, titles, strict=True):
            title = (title if titles.count(title) == 1 else name) + " †" * is_stand_in(name)
            for count in map(int, counts):
                self.cases[f"{title} (k = {count})"] = Case(name, count)
            if not counts:
                self.cases[title] = Case(name, None)

    def collect_runs(
        self, methods: Mapping[str, Method], run: Callable[..., pd.DataFrame] = run_methods
    ) -> pd.DataFrame:
        """Return the runs of `methods` under their keys and the cases' titles, failures included.

        A case that needs new runs and whose file is unavailable is reported and omitted.
        """
        parts, errors = [], []
        for title, case in self.cases.items():
            try:
                runs = self._collect_case(case, list(methods.values()), run)
            except DatasetUnavailable as error:
                print(f"Omitted {title}. {error}")
                errors.append(error)
                continue
            for key, method in methods.items():
                parts.append(runs[runs["method"] == method.label].assign(dataset=title, method=key))
        if not parts:
            raise errors[0]
        runs = pd.concat(parts, ignore_index=True)
        return runs if "error" in runs else runs.assign(error=np.nan)

    def _collect_case(self, case: Case, methods: list[Method], run: Callable) -> pd.DataFrame:
        matches = (self.records["dataset"] == case.name) & (self.scaling == "none")
        if case.k is not None:
            matches &= self.records["k"] == case.k
        parts, missing = [], defaultdict(list)
        for label, method in {method.label: method for method in methods}.items():
            recorded = self.records[matches & (self.records["method"] == label)][: self.seeds]
            parts.append(recorded.assign(is_recorded=True))
            if recorded.empty:
                missing[range(self.seeds or DEFAULT_SEED_COUNT)].append(method)
            elif len(recorded) < (self.seeds or 0) and not recorded["deterministic"].all():
                next_seed = recorded["seed"].max() + 1
                missing[range(next_seed, next_seed + self.seeds - len(recorded))].append(method)
        for seeds, group in missing.items():
            runs = run(group, self.load(case.name), seeds, k=self.get_k(case), scaling=self.scaling)
            parts.append(runs.assign(is_recorded=False, recomputed=True))
        return pd.concat([part for part in parts if len(part)], ignore_index=True)

    def get_k(self, case: Case) -> int:
        if (k := self.load(case.name).k if case.k is None else case.k) is None:
            raise ValueError(f"{case.name} has no classes: set the parameter k or label_column.")
        return k

    def compare_methods(self, methods: Mapping[str, Method], measure: bool = True) -> pd.DataFrame:
        """Return the runs of `methods` with derived columns. Raise RuntimeError if one failed."""
        runs = self.collect_runs(methods, partial(run_methods, measure=measure))
        return add_derived_columns(check_runs(runs))

    def compare_readings(self, method: str, readings: Mapping[str, Reading]) -> pd.DataFrame:
        """Return the successful runs of a random start and of each reading that sets options."""
        methods = {"random": Method("random")} | {
            name: Method(method, **reading.options)
            for name, reading in readings.items()
            if reading == Reading(reading.options)
        }
        runs = self.collect_runs(methods, partial(run_methods, measure=False))
        return add_derived_columns(runs[runs["error"].isna()])

    def load_example(self) -> tuple[str, np.ndarray, int] | None:
        """Return the title, scaled rows and k of the first case whose file is available."""
        for title, case in self.cases.items():
            try:
                return title, scale(self.load(case.name).X, self.scaling), self.get_k(case)
            except DatasetUnavailable as error:
                print(f"Cannot draw the rows of {title}. {error}")
        return None

    def describe_runs(self, runs: pd.DataFrame) -> str:
        recorded_count = int(runs["is_recorded"].sum())
        titles = runs["dataset"].unique()
        sentences = [
            f"Data: {', '.join(titles) if len(titles) <= 8 else f'{len(titles)} data sets'}.",
            "† marks a stand-in." * any("†" in title for title in titles),
            f"Scaling: {self.scaling}.",
            f"Runs: {recorded_count:,} from the records and {len(runs) - recorded_count:,} new.",
        ]
        if 0 < recorded_count < len(runs):
            sentences.append("Recorded and new seconds may come from different machines.")
        if not runs["recomputed"].all():
            sentences.append(describe_provenance(runs))
        return " ".join(filter(None, sentences))
