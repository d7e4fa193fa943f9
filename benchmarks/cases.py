"""The data sets on which fits are timed."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_sample_image, make_blobs
from sklearn.feature_extraction.image import extract_patches_2d

from benchmarks.problems import load_problem


class Case(NamedTuple):
    """The fields are columns of data/results/benchmarks/fit.csv."""

    data: str  # A name for `load_problem`, or a distribution from which to sample n x d values.
    k: int
    dtype: str = "float64"
    n: int = 0
    d: int = 0
    passes: int = 100  # Maximum iteration count.
    held_out: bool = False  # True if no setting was tuned on this case.

    def load_data(self) -> np.ndarray:
        return np.ascontiguousarray(_generate_data(self.data, self.n, self.d, self.k), self.dtype)


def _generate_data(name: str, n: int, d: int, k: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    match name:
        case "blobs":
            return make_blobs(n, d, centers=k, cluster_std=max(0.5, d**0.5 / 2), random_state=0)[0]
        case "uniform":
            return rng.random((n, d))
        case "normal":
            return rng.standard_normal((n, d), np.float32)
        case "embeddings":  # Unit vectors with a power-law spectrum.
            X = rng.standard_normal((n, d), np.float32) / np.arange(1, d + 1, dtype="f") ** 0.7
            X = X @ np.linalg.qr(rng.standard_normal((d, d), np.float32))[0]
            return X / np.linalg.norm(X, axis=1, keepdims=True)
        case "duplicates":
            return rng.standard_normal((n // 100, d))[rng.integers(n // 100, size=n)]
        case "ratings":
            return rng.binomial(4, rng.beta(2, 2, (12, d))[rng.integers(12, size=n)])
        case "pixels":
            return load_sample_image("china.jpg").reshape(-1, 3)
        case "patches":
            patch_size = (round((d / 3) ** 0.5),) * 2
            image = load_sample_image("flower.jpg")
            return extract_patches_2d(image, patch_size, max_patches=n, random_state=0).reshape(
                n, d
            )
    return load_problem(name)


FLOAT32 = "float32"
CASES = [
    Case("iris", 3),
    Case("digits", 10),
    Case("avila", 12),
    Case("letter", 26),
    Case("activity", 4),
    Case("birch1", 100),
    Case("bearing-stand-in", 2),
    Case("pixels", 64, FLOAT32, passes=50),
    Case("uniform", 4096, FLOAT32, 200_000, 2, passes=10),
    Case("uniform", 500, "float64", 50_000, 12, passes=20),
    Case("blobs", 16, FLOAT32, 2_000_000, 8, passes=20),
    Case("blobs", 50, "float64", 100_000, 32, passes=30),
    Case("blobs", 100, FLOAT32, 50_000, 256, passes=20),
    Case("normal", 100, FLOAT32, 50_000, 128, passes=20),
    Case("normal", 8, "float64", 10_000, 1000, passes=20),
    Case("embeddings", 200, FLOAT32, 30_000, 384, passes=20),
    Case("patches", 50, FLOAT32, 20_000, 768, passes=30),
    Case("duplicates", 30, "float64", 300_000, 6, passes=30),
]
CASES += [
    case._replace(held_out=True)
    for case in (
        Case("wine", 3),
        Case("wilt", 2),
        Case("a3", 50),
        Case("birch2", 100, FLOAT32),
        Case("femto", 5, FLOAT32, passes=30),
        Case("ratings", 20, "float64", 80_000, 21, passes=40),
        Case("normal", 7, FLOAT32, 400_000, 5, passes=40),
        Case("normal", 40, "float64", 40_000, 45, passes=30),
        Case("blobs", 1000, "float64", 100_000, 4, passes=15),
        Case("blobs", 10, FLOAT32, 100_000, 500, passes=20),
        Case("embeddings", 1024, FLOAT32, 40_000, 96, passes=10),
        Case("patches", 120, "float64", 30_000, 147, passes=25),
    )
]
