"""Generated data sets with a known number of clusters."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from kmresearch.datasets import Dataset


class Family(NamedTuple):
    """Each range is sampled once per data set. The defaults give spherical, equal clusters."""

    k: tuple[int, int] = (2, 15)
    feature_count: tuple[int, int] = (2, 10)
    cluster_size: tuple[int, int] = (60, 400)  # mean number of rows
    separation: tuple[float, float] = (5, 8)  # of the closest centers, in standard deviations
    size_ratio: float = 1  # maximum ratio of two clusters' sizes
    scale_ratio: float = 1  # maximum ratio of two clusters' standard deviations
    axis_ratio: float = 1  # maximum ratio of two axes of one cluster
    distribution: str = "normal"
    outlier_fraction: float = 0  # uniform in a box twice as wide as the data
    noise_feature_count: int = 0
    quantization: float = 0  # values are rounded to multiples of this


SINGLE_CLUSTER = Family(k=(1, 1), feature_count=(1, 30), cluster_size=(50, 5000))
FAMILIES = {
    "round": Family(),
    "unequal sizes": Family(size_ratio=20, separation=(6, 10)),
    "unequal spreads": Family(scale_ratio=4, separation=(6, 10)),
    "elongated": Family(axis_ratio=4, separation=(4, 7)),
    "many columns": Family(feature_count=(20, 200), cluster_size=(40, 200), separation=(7, 20)),
    "idle columns": Family(feature_count=(2, 4), noise_feature_count=20, separation=(6, 9)),
    "outliers": Family(outlier_fraction=0.02, separation=(7, 12)),
    "overlap": Family(separation=(3, 4), cluster_size=(150, 500)),
    "heavy tails": Family(distribution="student", separation=(6, 10)),
    "skewed": Family(distribution="skewed", separation=(6, 10)),
    "few rows": Family(k=(2, 6), cluster_size=(8, 25), separation=(6, 10)),
    "whole numbers": Family(quantization=1),
    "all at once": Family(
        feature_count=(2, 30), size_ratio=8, scale_ratio=2, axis_ratio=2, outlier_fraction=0.005
    ),
    "one uniform box": SINGLE_CLUSTER._replace(distribution="uniform", axis_ratio=3),
    "one Gaussian": SINGLE_CLUSTER._replace(axis_ratio=5),
    "one heavy-tailed": SINGLE_CLUSTER._replace(distribution="student", axis_ratio=2),
    "one skewed": SINGLE_CLUSTER._replace(distribution="skewed", axis_ratio=2),
}
DISTRIBUTIONS = {  # each has unit variance
    "normal": lambda rng, n, d: rng.standard_normal((n, d)),
    "uniform": lambda rng, n, d: (rng.random((n, d)) - 0.5) * 12**0.5,
    "student": lambda rng, n, d: (
        rng.standard_normal((n, d)) * (2 / rng.chisquare(4, (n, 1))) ** 0.5
    ),
    "skewed": lambda rng, n, d: rng.exponential(size=(n, d)) - 1,
}


def generate_mixture(name: str, seed: int) -> Dataset:
    """Generate one data set of the family `name`. Outliers have the class k."""
    family, rng = FAMILIES[name], np.random.default_rng([zlib.crc32(name.encode()), seed])
    k = int(rng.integers(*family.k, endpoint=True))
    log_ranges = np.log([family.feature_count, family.cluster_size]).T
    d, mean_size = np.rint(np.exp(rng.uniform(*log_ranges))).astype(int)
    weights, scales = family.size_ratio ** rng.random(k), family.scale_ratio ** rng.random(k)
    sizes = np.ceil(mean_size * weights / weights.mean()).astype(int)
    centers = _sample_centers(scales, d, rng) * rng.uniform(*family.separation)
    clusters = []
    for center, size, scale in zip(centers, sizes, scales, strict=True):
        offsets = DISTRIBUTIONS[family.distribution](rng, size, d) * scale
        offsets /= family.axis_ratio ** rng.random(d)
        clusters.append(center + offsets @ np.linalg.qr(rng.standard_normal((d, d)))[0])
    X = np.vstack(clusters)
    outlier_count = round(family.outlier_fraction * len(X))
    outliers = X.min(axis=0) + np.ptp(X, axis=0) * rng.uniform(-0.5, 1.5, (outlier_count, d))
    X = np.vstack([X, outliers])
    X = np.hstack([X, rng.standard_normal((len(X), family.noise_feature_count))])
    if family.quantization:
        X = np.round(X / family.quantization) * family.quantization
    return Dataset(X, np.repeat(np.arange(k + 1), [*sizes, outlier_count]), k, name, "generated")


def _sample_centers(scales: np.ndarray, d: int, rng: np.random.Generator) -> np.ndarray:
    """Sample centers by best candidate. The closest pair is its mean scale apart."""
    if len(scales) == 1:
        return np.zeros((1, d))
    centers, candidate_count = rng.random((1, d)), rng.choice([1, 3, 10])
    for _ in scales[1:]:
        candidates = rng.random((candidate_count, d))
        min_distances = ((candidates[:, None] - centers) ** 2).sum(axis=2).min(axis=1)
        centers = np.vstack([centers, candidates[min_distances.argmax()]])
    pair_scales = np.add.outer(scales, scales)[np.triu_indices(len(scales), 1)] / 2
    return centers / (pdist(centers) / pair_scales).min()


def generate_gaussian_mixture(
    name: str, n: int, k: int, d: int, gap: float, sizes: float
) -> Dataset:
    """Generate about `n` rows from `k` unit Gaussians in `d` dimensions, seeded by `name`.

    `gap` is the median distance from a mean to its nearest neighbor, and `sizes` the ratio of the
    largest cluster to the smallest. Rows are shuffled, because some methods depend on their order.
    """
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    means = rng.random((k, d))
    means *= gap / np.median(KDTree(means).query(means, k=[2])[0])
    weights = np.geomspace(1, sizes, k)
    y = rng.permutation(np.repeat(np.arange(k), np.ceil(n * weights / weights.sum()).astype(int)))
    return Dataset(means[y] + rng.standard_normal((len(y), d)), y, k, name, "Generated")
