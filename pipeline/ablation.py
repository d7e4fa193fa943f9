"""The default search with one ingredient at a time taken out, and beside plain restarts."""

from collections.abc import Iterator
from contextlib import nullcontext
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_blobs

import kmresearch as km
from kmresearch.datasets import Dataset
from kmresearch.search import chain, coreset, driver, regroup
from pipeline import records
from pipeline.project import load_params

OPTIONS: dict[str, dict[str, Any]] = {
    "k-means++": {"init": "k-means++"},
    "ten restarts": {"init": "k-means++", "n_init": 10},
    "effort 0": {"effort": 0},
    "effort 0.3": {"effort": 0.3},
    "default": {},
    "effort 3": {"effort": 3},
}
WITHOUT: dict[str, Any] = {
    "no deep trials": patch.multiple(chain, DEPTH=0),
    "no noise": patch.multiple(chain, NOISE=0),
    "no farthest rows": patch.multiple(chain, REACH=0),
    "no column cuts": patch.multiple(chain, CUTS=False),
    "no regrouping": patch.multiple(regroup, PIECES=()),
    "no early end": patch.multiple(chain, HOPELESS=np.inf),
    "no shortlists": patch.multiple(chain, LIST_FROM=np.inf),
    "no second chain": patch.multiple(driver, CHAINS=1),
    "no skipping rows": patch.multiple(chain, CAUTION=np.inf),
    "no summary": patch.multiple(coreset, CORESET_ROWS=np.inf, CELLS=np.inf),
}
MADE = {
    "heavy-tails": lambda: np.random.default_rng(0).standard_t(3, (4000, 16)),
    "fifty-blobs": lambda: make_blobs(5000, 30, centers=50, random_state=0)[0],
    "yes-or-no": lambda: (
        1.0 * (np.random.default_rng(0).random((3000, 12)) < np.arange(1, 13) / 13)
    ),
    "digits": lambda: load_digits().data,
}


def load(name: str) -> Dataset:
    if name not in MADE:
        return km.load_dataset(name, download=False)
    return Dataset(MADE[name](), None, None, name, "Made by the ablation")


def runs(X: np.ndarray, k: int, seeds: int) -> Iterator[dict]:
    """Seconds are processor time on one thread."""
    with km.thread_limit(1):
        km.KMeans(k, effort=0).fit(X)  # compiles
        for seed in range(seeds):
            for variant in OPTIONS | WITHOUT:
                model = km.KMeans(k, random_state=seed, **OPTIONS.get(variant, {}))
                with WITHOUT.get(variant, nullcontext()):
                    start = process_time()
                    sse = model.fit(X).inertia_
                    seconds = process_time() - start
                yield {"k": k, "variant": variant, "seed": seed, "sse": sse, "seconds": seconds}


def study(seeds: int, problems: dict[str, int]) -> None:
    def compute(data: Dataset) -> pd.DataFrame:
        return pd.DataFrame(runs(data.X, problems[data.name], seeds))

    records.refresh_records("ablation", problems, compute, load)


if __name__ == "__main__":
    study(**load_params("ablation"))
