"""Run methods through `compare`, and derive a study's runs from the readings of its paper."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from kmresearch import compare, init, thread_limit
from kmresearch.datasets import Dataset
from kmresearch.scaling import scale
from kmresearch.validation import check_choice
from pipeline.distance_counts import MEASUREMENTS
from pipeline.variants import EACH_DRAW, load_variant

COLUMNS = ["method", "seed", "k", "n", "d", "sse", "n_iter", "accuracy", "deterministic"]
SECONDS_COLUMNS = ["init_seconds", "lloyd_seconds"]
MIN_PARALLEL_ROW_COUNT = 5000  # smaller jobs end before a worker process has started
TIMING_RUN_COUNT = 20
MEASURED_ARIA_RUN_COUNT = 20  # counting repeats the compression, whose cost varies little
# These functions declare the options that an initializer forwards with **options.
FORWARDED_OPTIONS: dict[str, Callable] = {"spatial": init.spatial_trace, "aria": init.aria_compress}


class Method:
    """An initializer and its non-default options. `label` identifies it in the records."""

    def __init__(self, name: str, /, **options: Any) -> None:
        self.name = check_choice("method", name, init.METHODS)
        initializer: Callable = init.METHODS[name]
        defaults = {
            parameter.name: parameter.default
            for function in (initializer, FORWARDED_OPTIONS.get(name, initializer))
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is parameter.KEYWORD_ONLY
            and parameter.name not in ("sample_weight", "callback")
        }
        self.options = {
            key: value
            for key, value in sorted(options.items())
            if value != defaults[check_choice(f"option of {name}", key, defaults)]
        }
        self.label = " ".join([name, *(f"{key}={value}" for key, value in self.options.items())])

    def resolve_options(self, k: int) -> dict[str, Any]:
        """Return the options, with a `start_m` such as "1.5k" multiplied out."""
        if isinstance(start_m := self.options.get("start_m"), str):
            return self.options | {"start_m": float(start_m.removesuffix("k")) * k}
        return self.options

    @property
    def is_deterministic(self) -> bool:
        return self.name == "spatial" and self.options.get("rule") in (None, "farthest")


@dataclass(frozen=True)
class Reading:
    """One interpretation of a source: options of its method, and names that replace defaults."""

    options: Mapping[str, Any] = field(default_factory=dict)
    datasets: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    methods: Mapping[str, str] = field(default_factory=dict)


def run_methods(
    methods: Iterable[Method],
    data: Dataset,
    seeds: range,
    *,
    k: int | None = None,
    scaling: str = "none",
    measure: bool = True,
) -> pd.DataFrame:
    """Return one record per run, with plain Lloyd. `measure` adds distance counts and seconds.

    A failed run has its message in the column `error`.
    """
    k = data.k if k is None else k
    by_label = {method.label: method for method in methods}
    functions = {
        label: partial(init.METHODS[method.name], **method.resolve_options(k))
        for label, method in by_label.items()
    }
    samples, is_redrawn = {"0": data}, EACH_DRAW in data.name
    if is_redrawn:
        samples = {str(s): load_variant(data.name.replace(EACH_DRAW, f"draw={s}")) for s in seeds}
    settings: dict[str, Any] = {"k": k, "scaling": scaling, "algorithm": "lloyd"}
    settings["n_jobs"] = -1 if len(data.X) >= MIN_PARALLEL_ROW_COUNT else 1
    runs = compare(functions, samples, [0] if is_redrawn else seeds, **settings)
    runs = runs.assign(n=data.X.shape[0], d=data.X.shape[1]).round({"accuracy": 6})

    # A random method can return the same start for a few seeds by chance.
    runs["deterministic"] &= runs["method"].map(lambda label: by_label[label].is_deterministic)

    measurements = {}
    if measure:
        scaled = {name: scale(sample.X, scaling) for name, sample in samples.items()}
        with thread_limit(1):  # as in `compare`, so that the seconds are comparable
            for run in runs[runs["error"].isna()].itertuples():
                method = by_label[run.method]
                if method.name == "aria" and run.seed - seeds.start >= MEASURED_ARIA_RUN_COUNT:
                    continue
                arguments, options = (scaled[run.dataset], k, run.seed), method.resolve_options(k)
                measurements[run.Index] = MEASUREMENTS[method.name](*arguments, **options)
    if is_redrawn:
        runs["seed"] = runs["dataset"].astype(int)
    columns = [*COLUMNS, *(SECONDS_COLUMNS if measure else []), "error"]
    return runs[columns].join(pd.DataFrame.from_dict(measurements, orient="index"))


def check_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return `runs` without the column `error`. Raise RuntimeError if any run failed."""
    for run in runs.dropna(subset="error").itertuples():
        raise RuntimeError(f"Method {run.method!r} failed with seed {run.seed}: {run.error}")
    return runs.drop(columns="error")


def plan_methods(
    name: str, datasets: Iterable[str], readings: Mapping[str, Reading]
) -> dict[str, list[Method]]:
    """Map each data set that any reading uses to the distinct variants of method `name` on it."""
    plan: dict[str, dict[str, Method]] = {}
    for dataset in datasets:
        for reading in readings.values():
            method = Method(name, **reading.options)
            plan.setdefault(reading.datasets.get(dataset, dataset), {})[method.label] = method
    return {dataset: list(methods.values()) for dataset, methods in plan.items()}


def run_study(
    baselines: list[Method],
    variants: list[Method],
    data: Dataset,
    *,
    seeds: int,
    reading_seeds: int,
    first_seed: int,
    measure: bool = True,
) -> pd.DataFrame:
    """Run methods with default options `seeds` times, and the others `reading_seeds` times.

    A deterministic method needs few runs: some to time the default reading, and otherwise two,
    from which `compare` verifies that the start does not depend on the seed.
    """
    groups: dict[int, list[Method]] = {}
    for method in baselines + variants:
        count = reading_seeds if method.options else seeds
        if method.is_deterministic and EACH_DRAW not in data.name:
            count = 2 if method.options else min(seeds, TIMING_RUN_COUNT)
        groups.setdefault(count, []).append(method)
    parts = [
        run_methods(methods, data, range(first_seed, first_seed + count), measure=measure)
        for count, methods in groups.items()
    ]
    return check_runs(pd.concat(parts, ignore_index=True))
