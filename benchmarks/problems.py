"""The problems on which the default search is measured.

No setting was tuned on a `HELD_OUT` problem: one whose result prompts a change moves to `TUNING`.
Both map a problem's name to its values of k.
"""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import normalize

from kmresearch.datasets import NAMES, get_data_directory, load_dataset
from kmresearch.engine.types import Matrix

TUNING = {
    "iris": (3, 10),
    "wine": (3, 12),
    "liver": (20,),
    "ionosphere": (25,),
    "breast": (15,),
    "digits": (10, 100),
    "image": (7, 50),
    "page": (5, 50),
    "avila": (12,),
    "letter": (26,),
    "activity": (4,),
    "tsplib3038": (10, 200),
    "pla85900": (10,),
    "s1": (15,),
    "s3": (15,),
    "s4": (15,),
    "a1": (20,),
    "a3": (50,),
    "d31": (31,),
    "unbalance": (8,),
    "birch1": (100,),
    "heavy-tails": (10,),
    "wide-blobs": (20,),
    "topics": (20,),
    "far-rows": (12,),
    "cancer": (6,),
    "log-normal": (30,),
    "many-blobs": (20,),
    "yes-or-no": (10,),
}
HELD_OUT = {
    "diabetes": (6,),
    "heart": (20,),
    "congress": (8,),
    "pima": (15,),
    "wilt": (3, 25),
    "pendigit": (10, 100),
    "tsplib1060": (100,),
    "d15112": (25,),
    "china": (16,),
    "s2": (15,),
    "a2": (35,),
    "dim32": (16,),
    "birch2": (100,),
    "gamma": (25,),
    "aggregation": (7, 20),
}
HELD_OUT_OPTIMA = ("bavaria2", "ruspini")


def _generate_documents(rng: np.random.Generator) -> Matrix:
    """Generate 3,000 documents of 40 words, a third of which come from one of 30 topics."""
    topics = rng.integers(2000, size=(30, 60))[rng.integers(30, size=3000)]
    topic_words = np.take_along_axis(topics, rng.integers(60, size=(3000, 40)), axis=1)
    words = np.where(
        rng.random((3000, 40)) < 1 / 3, topic_words, rng.integers(2000, size=(3000, 40))
    )
    counts = np.zeros((3000, 2000))
    np.add.at(counts, (np.arange(3000)[:, None], words), 1)
    return sparse.csr_matrix(normalize(counts))


def _generate_blobs_with_outliers(rng: np.random.Generator) -> Matrix:
    X = datasets.make_blobs(200_000, 10, centers=12, cluster_std=3, random_state=0)[0]
    X[rng.choice(len(X), 3)] += rng.normal(size=(3, 10)) * [[1e3], [1e4], [1e6]]
    return X


GENERATORS = {
    "digits": lambda rng: datasets.load_digits().data,
    "cancer": lambda rng: datasets.load_breast_cancer().data,
    "china": lambda rng: datasets.load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32),
    "heavy-tails": lambda rng: rng.standard_t(2, (10_000, 8)),
    "log-normal": lambda rng: rng.lognormal(size=(10_000, 32)),
    "diabetes": lambda rng: datasets.load_diabetes().data,
    "gamma": lambda rng: rng.gamma(0.3, size=(6000, 24)),
    "many-blobs": lambda rng: datasets.make_blobs(10_000, 40, centers=50, random_state=1)[0],
    "yes-or-no": lambda rng: (rng.random((6000, 20)) < rng.random(20)).astype(float),
    "wide-blobs": lambda rng: np.float32(
        datasets.make_blobs(5000, 256, centers=20, random_state=0)[0]
    ),
    "topics": _generate_documents,
    "far-rows": _generate_blobs_with_outliers,
}


def load_problem(name: str) -> Matrix:
    """Load `name` from `GENERATORS`, `load_dataset`, or <name>.data.gz in the data directory."""
    if name in GENERATORS:
        return GENERATORS[name](np.random.default_rng(0))
    if name in NAMES:
        return load_dataset(name).X
    return np.loadtxt(find_data_file(f"{name}.data.gz"))


def find_data_file(file_name: str) -> Path:
    for path in get_data_directory().rglob(file_name):
        return path
    raise FileNotFoundError(f"{file_name} is not in {get_data_directory()}: see docs/search.md.")
