"""Read the columns of a NumPy array file."""

import io
import math
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from kmresearch.reading.limits import check_shape, check_size

MAGIC = b"\x93NUMPY"


def check_npy_limits(stream: IO[bytes]) -> None:
    """Check the shape and size that the header declares."""
    if npy_format.read_magic(stream) == (1, 0):
        shape, _, dtype = npy_format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = npy_format.read_array_header_2_0(stream)
    if len(shape) not in (1, 2) or dtype.kind == "c":
        raise ValueError(f"The array is {dtype} of shape {shape}, expected a real (n,) or (n, d).")
    check_shape(shape[0], math.prod(shape[1:]) * len(dtype.names or [""]))
    check_size(math.prod(shape) * dtype.itemsize)


def read_npy(data: bytes) -> pa.Table:
    """Return the fields of a structured array, or else the unnamed columns of the array."""
    array = np.load(io.BytesIO(data), allow_pickle=False)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    names = array.dtype.names
    columns = [array[name] for name in names] if names else list(np.atleast_2d(array.T))
    columns = [column.astype(str) if column.dtype.kind == "S" else column for column in columns]
    return pa.table(columns, list(names or [""] * len(columns)))
