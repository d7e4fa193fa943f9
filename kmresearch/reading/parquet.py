"""Read the columns of a Parquet file."""

from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from kmresearch.reading.limits import MAX_CELLS, check_limit, check_shape, check_size

MAGIC = b"PAR1"


def check_parquet_limits(stream: IO[bytes]) -> None:
    """Check the shape and size that the metadata declares."""
    metadata = pyarrow.parquet.read_metadata(stream)
    check_shape(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_limit("The cell count", sum(chunk.num_values for chunk in chunks), MAX_CELLS)
    check_size(sum(chunk.total_uncompressed_size for chunk in chunks))


def read_parquet(data: bytes) -> pa.Table:
    """Return the table without an unnamed pandas index."""
    # Strings stay dictionary-encoded until their expanded size is known.
    schema = pyarrow.parquet.read_metadata(pa.BufferReader(data)).schema.to_arrow_schema()
    names = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(data), read_dictionary=names).read()
    arrays = (chunk for name in names for chunk in table[name].chunks)
    sizes = (pc.sum(pc.binary_length(x.dictionary).take(x.indices), min_count=0) for x in arrays)
    check_size(sum(size.as_py() for size in sizes))
    table = table.cast(schema)
    table.validate(full=True)
    return table.drop_columns([x for x in table.column_names if x.startswith("__index_level")])
