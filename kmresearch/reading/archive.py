"""Decompress gz, bz2, xz, zst and zip files within the size limits."""

import tempfile
import zipfile
from collections.abc import Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from kmresearch.reading.limits import UNCHECKED_BYTES, check_size


def open_zip_member(file: IO[bytes]) -> IO[bytes]:
    """Open the only file in a zip archive, ignoring directories and macOS metadata."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store"))]
    names = [name for name in names if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise ValueError(f"The archive has {len(names)} files, expected 1. Extract the table.")
    check_size(archive.getinfo(names[0]).file_size)
    return archive.open(names[0])


DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": open_zip_member,
}


@contextmanager
def open_decompressed(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    """Yield a seekable stream of `file`, decompressed according to the suffix of its `path`."""
    check_size(path.stat().st_size)
    if path.suffix.lower() not in DECOMPRESSORS:
        yield file
        return
    # Spooling bounds the memory that an oversized stream takes before it is refused.
    with tempfile.SpooledTemporaryFile(2 * UNCHECKED_BYTES) as output:
        stream = DECOMPRESSORS[path.suffix.lower()](file)
        while output.write(stream.read(1 << 22)):
            check_size(output.tell(), file.tell())
        output.seek(0)
        yield output
