"""Find or download a data set's files, read them, and verify their content.

Callers may skip a data set on `DatasetUnavailable`, so it is raised only for a missing file.
An error in reading or verifying a file can be a bug in this package, and always propagates.
"""

import glob
import gzip
import hashlib
import os
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path
lazy import pooch  # In Jupyter, importing it warns if ipywidgets is absent.

from kmresearch.datasets.dataset import Dataset, DatasetUnavailable
from kmresearch.engine.runtime.progress import create_progress_bar
from kmresearch.validation import encode_labels

TIMEOUT_SECONDS = 20.0  # Socket timeout for connecting and for each read.
# Network and disk failures, and truncated or corrupt archives.
DOWNLOAD_ERRORS = OSError, HTTPException, EOFError, zipfile.BadZipFile, zlib.error

# Features of shape (n, d), and class labels of shape (n,) or None.
type LabeledArrays = tuple[np.ndarray, np.ndarray | None]


def download_file(url: str, path: Path) -> None:
    """Download `url` to `path`, and reject an empty body, an HTML page or a corrupt archive."""
    # pooch replaces the total with the response's Content-Length.
    with create_progress_bar(path.name, 1, unit="B", unit_scale=True) as progress_bar:
        pooch.HTTPDownloader(progress_bar, timeout=TIMEOUT_SECONDS)(url, str(path), None)
    content = path.read_bytes()
    if content.lstrip()[:1] in (b"", b"<"):
        raise ConnectionError(f"the response is empty or an HTML page: {content[:40]!r}")
    if path.suffix == ".gz":
        gzip.decompress(content)
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"bad CRC for {member}")


class File(NamedTuple):
    """One file of a data set."""

    url: str
    # Glob patterns for the file name, in order of preference. A download is named `patterns[0]`.
    patterns: tuple[str, ...]
    download: Callable[[str, Path], None] = download_file


class Source(NamedTuple):
    """The files of a data set, their reader, and the expected content."""

    name: str
    citation: str
    files: tuple[File, ...]
    read: Callable[..., LabeledArrays]  # Takes one path for each of `files`.
    k: int | None = None  # Defaults to the number of classes.
    shape: tuple[int, int] | None = None
    digest: str | None = None  # See `compute_digest`.


def get_data_directory() -> Path:
    """Return KMRESEARCH_DATA if it is set, data/raw in a checkout, or the user's cache directory.

    Examples
    --------
    >>> get_data_directory().is_absolute()
    True
    """
    if configured_directory := os.environ.get("KMRESEARCH_DATA"):
        return Path(configured_directory).expanduser().absolute()
    raw_directory = Path(__file__).parents[2] / "data/raw"
    if (raw_directory / "README.md").exists():
        return raw_directory
    return user_cache_path("kmresearch")


def compute_digest(X: np.ndarray, y: np.ndarray | None) -> str:
    """Return 64 bits of the SHA-256 of the features `X` and class indices `y`, in row order.

    Parsed values are hashed, so the archive layout and line endings do not matter. Rounding to
    float32 hides last-bit differences between parsers, and adding 0.0 normalizes -0.0.
    """
    class_bytes = b"" if y is None else y.astype("<i4").tobytes()
    return hashlib.sha256((X + 0.0).astype("<f4").tobytes() + class_bytes).hexdigest()[:16]


def load_source(source: Source, download: bool) -> Dataset:
    """Load `source` from the data directory, downloading missing files if `download` is true."""
    directory = get_data_directory()
    paths = {file: path for file in source.files if (path := _find_file(directory, file))}
    missing_files = [file for file in source.files if file not in paths]
    if not missing_files:
        return _read_dataset(source, paths, {})
    with ExitStack() as stack:
        try:
            if not download or os.environ.get("KMRESEARCH_OFFLINE", "0") not in ("", "0"):
                raise FileNotFoundError("no file, and downloads are disabled")
            directory.mkdir(parents=True, exist_ok=True)
            # `_find_file` skips hidden directories, so it never finds an unverified download.
            staging = stack.enter_context(TemporaryDirectory(prefix=".partial-", dir=directory))
            downloads = {file: Path(staging, file.patterns[0]) for file in missing_files}
            for file, path in downloads.items():
                file.download(file.url, path)
        except DOWNLOAD_ERRORS as error:
            cause = " ".join(str(error).split())[:160] or type(error).__name__
            urls = " and ".join(file.url for file in missing_files)
            message = f"Cannot load {source.name} ({cause}): download {urls} to {directory}"
            raise DatasetUnavailable(message) from error
        dataset = _read_dataset(source, paths, downloads)
        for path in downloads.values():
            path.replace(directory / path.name)
    return dataset


def _find_file(directory: Path, file: File) -> Path | None:
    for pattern in file.patterns:
        if matches := glob.glob(f"**/{pattern}", root_dir=directory, recursive=True):
            return directory / min(matches)
    return None


def _read_dataset(source: Source, stored: dict[File, Path], downloads: dict[File, Path]) -> Dataset:
    """Read and verify the files. An exception propagates with a note that names them."""
    try:
        X, labels = source.read(*((stored | downloads)[file] for file in source.files))
        y = None if labels is None else encode_labels(labels)[0]
        k = source.k if source.k or y is None else int(y.max()) + 1
        dataset = Dataset(np.ascontiguousarray(X, np.float64), y, k, source.name, source.citation)
        _verify_content(dataset, source)
    except Exception as error:
        for file, path in stored.items():
            error.add_note(f"While reading {path}. If it is corrupt, replace it from {file.url}")
        for file in downloads:
            error.add_note(f"The download of {file.url} was discarded; the next call repeats it.")
        raise
    return dataset


def _verify_content(dataset: Dataset, source: Source) -> None:
    if source.shape and dataset.X.shape != source.shape:
        raise ValueError(f"{source.name} has shape {dataset.X.shape}, expected {source.shape}.")
    if not np.isfinite(dataset.X).all():
        raise ValueError(f"{source.name} has missing or infinite values, expected none.")
    if source.digest and (digest := compute_digest(dataset.X, dataset.y)) != source.digest:
        raise ValueError(
            f"{source.name} has digest {digest}, expected {source.digest}: its values, labels "
            "or row order differ from the published data."
        )
