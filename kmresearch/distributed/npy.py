"""NumPy files as a Dask array. `da.from_array` would copy a memory map into memory."""

import os
from pathlib import Path

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.lib.format import open_memmap


def read_npy(*paths: str | os.PathLike, rows: int | str = "64 MiB") -> da.Array:
    """Concatenate the matrices in .npy files into a Dask array that reads one chunk at a time.

    Parameters
    ----------
    *paths : str or path-like
        Files of shape (n_i, d). Workers must have the same paths.
    rows : int or str
        The chunk size: a number of rows, or a string such as "64 MiB".

    Returns
    -------
    dask.array.Array of shape (sum of n_i, d)

    Raises
    ------
    ValueError
        If `paths` is empty, or a file is not two-dimensional with the first file's d.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     np.save(path := f"{directory}/rows.npy", np.ones((5, 2)))
    ...     read_npy(path, path, rows=3).chunks
    ((3, 2, 3, 2), (2,))
    """
    if not paths:
        raise ValueError("read_npy needs at least one file. Check the directory or the pattern.")
    files = [_NpyFile(Path(path).resolve()) for path in paths]
    for file in files:
        if file.ndim != 2 or file.shape[1] != files[0].shape[1]:
            raise ValueError(
                f"{file.path} has shape {file.shape}, expected (n, d) with one d for all files."
            )
    return da.concatenate([file.to_dask_array(rows) for file in files])


class _NpyFile:
    """An array-like that pickles as its path, and maps the file only during a read."""

    def __init__(self, path: Path) -> None:
        array = open_memmap(path, "r")
        self.path, self.shape, self.dtype, self.ndim = path, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.array(open_memmap(self.path, "r")[index], order="C")

    def to_dask_array(self, rows: int | str) -> da.Array:
        token = tokenize(str(self.path), self.path.stat().st_mtime_ns, self.shape, rows)
        meta = np.empty((0, 0), self.dtype)
        return da.from_array(self, (rows, -1), f"read_npy-{token}", meta=meta, inline_array=True)
