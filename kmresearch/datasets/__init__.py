"""Data sets by name: embedded, generated, downloaded on first use, or supplied by the user."""

from numbers import Integral

from kmresearch.datasets import bearings, franti, uci
from kmresearch.datasets.dataset import Dataset, DatasetUnavailable
from kmresearch.datasets.embedded import LOADERS, five_gaussians, overlapping_blobs, vibration
from kmresearch.datasets.storage import get_data_directory, load_source
from kmresearch.validation import check_choice

__all__ = [
    "NAMES",
    "Dataset",
    "DatasetUnavailable",
    "five_gaussians",
    "get_data_directory",
    "load_dataset",
    "overlapping_blobs",
    "vibration",
]

SOURCES = uci.SOURCES | franti.SOURCES | bearings.SOURCES
NAMES = (*LOADERS, *SOURCES)


def load_dataset(name: str | int, *, download: bool = True) -> Dataset:
    """Load a data set, with unscaled features and rows in the publisher's order.

    Parameters
    ----------
    name : str or int
        One of `NAMES`, or the id of a data set in the UCI Machine Learning Repository.
    download : bool, default True
        Download files that are missing from `get_data_directory()`. The environment variable
        KMRESEARCH_OFFLINE=1 also disables downloads.

    Returns
    -------
    Dataset
        Features `X` of shape (n, d), class indices `y` of shape (n,), and the cluster count `k`.

    Raises
    ------
    DatasetUnavailable
        If a file is missing and cannot be downloaded.
    ValueError
        If `name` is unknown, or the content of the files differs from the published data.

    Examples
    --------
    >>> dataset = load_dataset("wine")
    >>> dataset.X.shape, dataset.k
    ((178, 13), 3)
    """
    if isinstance(name, str | Integral):
        name = str(name).strip().lower()
        if name.isdecimal() and int(name) > 0:
            return load_source(uci.get_source(int(name)), download)
    name = check_choice("data set", name, NAMES)
    return LOADERS[name]() if name in LOADERS else load_source(SOURCES[name], download)
