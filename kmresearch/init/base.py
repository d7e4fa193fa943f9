"""The `initialiser` decorator: input validation, and the guarantees of every initializer."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from kmresearch.engine import has_duplicates, remove_offsets
from kmresearch.engine.types import FloatArray, Matrix, Seed
from kmresearch.init.distinct import replace_duplicate_centers
from kmresearch.validation import (
    check_data,
    check_n_clusters,
    check_rng,
    check_weights,
    drop_zero_weight_rows,
    get_parameters,
)

type Method = Callable[..., FloatArray]

DOCSTRING_TEMPLATE = """{summary}

Parameters
----------
X : array-like{sparse} of shape (n, d)
n_clusters : int
    The number of centers, k.
random_state : None, int, Generator or RandomState
sample_weight : array-like of shape (n,), optional
{options}
Returns
-------
centers : ndarray of shape (k, d), in the dtype of X
    The centers are distinct if X has at least k distinct rows.

Raises
------
ValueError
    If X is not finite, k exceeds the number of rows of positive weight, or a weight or an option
    is out of range.
TypeError
    If the container type of X is unsupported.

{examples}"""


class Initializer(Protocol):
    """A function that returns initial centers: see `DOCSTRING_TEMPLATE`."""

    __wrapped__: Method

    def __call__(
        self, X: Matrix, n_clusters: int, random_state: Seed = None, **options: Any
    ) -> FloatArray: ...


def initialiser(
    method: Method, sparse: bool = False, *, translate: bool | Literal["sparse"] = False
) -> Initializer:
    """Turn `method(X, k, rng, weights, **options)` into a public initializer.

    Parameters
    ----------
    method : callable
        Receives a validated (n, d) array, k, a NumPy Generator, and (n,) positive weights or
        None. Returns (k, d) centers. Its keyword-only parameters become options.
    sparse : bool
        Whether `method` also accepts a CSR matrix.
    translate : bool or "sparse"
        Subtract large column offsets, such as those of timestamps, before calling `method`, and
        add them to its result. Use it if `method` computes sums or products of coordinates.
        "sparse" does so only for sparse input, which suffices for the engine's kernels.

    Returns
    -------
    callable
        `f(X, n_clusters, random_state=None, *, sample_weight=None, **options)`. It raises
        ValueError or TypeError for invalid input. It replaces a duplicate center by a random
        unused row, or by the farthest row if `method` drew no random numbers.

    Examples
    --------
    >>> from kmresearch.init.base import initialiser
    >>> select_last_rows = initialiser(lambda X, k, rng, weights: X[-k:])
    >>> select_last_rows([[0], [1], [2]], 2).tolist()
    [[1.0], [2.0]]
    """

    def initialize_centers(
        X: Matrix,
        n_clusters: int,
        random_state: Seed = None,
        *,
        sample_weight: ArrayLike | None = None,
        **options: Any,
    ) -> FloatArray:
        X = check_data(X, sparse=sparse, allow_offsets=bool(translate or sparse))
        X, weights = drop_zero_weight_rows(X, check_weights(sample_weight, X.shape[0]))
        k = check_n_clusters(n_clusters, X.shape[0])
        rng = check_rng(random_state)
        rng_state = rng.bit_generator.state
        is_translated = not isinstance(X, np.ndarray) if translate == "sparse" else translate
        translated, offsets = remove_offsets(X) if is_translated else (X, None)
        centers = np.array(method(translated, k, rng, weights, **options), X.dtype, order="C")
        centers = restore_offsets(centers, offsets)
        if has_duplicates(centers):
            # The result of a method that did not use `rng` must not depend on the seed.
            is_randomized = str(rng.bit_generator.state) != str(rng_state)
            replace_duplicate_centers(X, centers, rng if is_randomized else None, weights)
        return centers

    signature = inspect.signature(initialize_centers)
    shared_parameters = list(signature.parameters.values())[:-1]
    option_parameters = list(get_parameters(method).values())[4:]
    wrapper: Any = functools.wraps(method)(initialize_centers)
    wrapper.__signature__ = signature.replace(parameters=shared_parameters + option_parameters)
    wrapper.__doc__ = _expand_docstring(method.__doc__ or "", sparse)
    return wrapper


translated_initializer = functools.partial(initialiser, translate=True)
sparse_initializer = functools.partial(initialiser, sparse=True, translate="sparse")
# For sparse-capable methods that only select rows, which offsets do not affect.
row_initializer = functools.partial(initialiser, sparse=True)


def _expand_docstring(docstring: str, sparse: bool) -> str:
    """Merge a method's summary, options and examples into `DOCSTRING_TEMPLATE`."""
    body, heading, examples = docstring.partition("Examples\n--------\n")
    summary, _, options = body.partition("Parameters\n----------\n")
    return DOCSTRING_TEMPLATE.format(
        summary=summary.strip(),
        sparse=" or sparse matrix" if sparse else "",
        options=options.removesuffix("\n"),
        examples=heading + examples,
    )


def restore_offsets(points: FloatArray, offsets: FloatArray | None) -> FloatArray:
    """Return a copy of `points` with the `offsets` from `remove_offsets` added back."""
    return points.copy() if offsets is None else points + offsets


def pad_centers(centers: FloatArray, k: int) -> FloatArray:
    """Repeat `centers` to length `k`. `initialiser` replaces the duplicates by unused rows."""
    return np.resize(centers, (k, centers.shape[1]))
