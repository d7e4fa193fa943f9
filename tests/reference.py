"""Lloyd's algorithm in plain NumPy, and generators of numerically difficult data."""

import numpy as np
from scipy.spatial.distance import cdist


def run_reference_lloyd(X, centers, weights=None, max_iter=300):
    """Return centers, labels and n_iter, or None if a cluster becomes empty."""
    dtype, X, centers, labels = X.dtype, X.astype(float), centers.astype(float), None
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        new_labels = cdist(X, centers, "sqeuclidean").argmin(axis=1)
        if np.array_equal(new_labels, labels):
            break
        labels = new_labels
        if len(np.unique(labels)) < len(centers):
            return None
        for j in range(len(centers)):
            member_weights = None if weights is None else weights[labels == j]
            centers[j] = np.average(X[labels == j], axis=0, weights=member_weights).astype(dtype)
    return centers, cdist(X, centers, "sqeuclidean").argmin(axis=1), n_iter


def _generate_blobs(rng, n, d):
    return rng.normal(size=(n, d)) + 6 * rng.normal(size=(9, d))[rng.integers(9, size=n)]


GENERATORS = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "blobs": _generate_blobs,
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "far from the origin": lambda rng, n, d: _generate_blobs(rng, n, d) + 1e5,
    "two far groups": lambda rng, n, d: (
        _generate_blobs(rng, n, d) + rng.choice([-1e6, 1e6], (n, 1))
    ),
    "tiny": lambda rng, n, d: _generate_blobs(rng, n, d) * 1e-24,
    "huge": lambda rng, n, d: _generate_blobs(rng, n, d) * 1e24,
    "mostly zero": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, d)) < 0.4),
    "small integers": lambda rng, n, d: rng.integers(4, size=(n, d)).astype(float),
}
