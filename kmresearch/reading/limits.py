"""Size limits, which each format checks before it allocates the table."""

MAX_BYTES = 2_000_000_000
MAX_CELLS = 250_000_000
MAX_COLUMNS = 65_536
MAX_LINE_BYTES = 10_000_000
# The limits that depend on the input's size apply only above these values.
MAX_COMPRESSION_RATIO, UNCHECKED_BYTES = 100, 100_000_000
UNCHECKED_CELLS = 2_000_000


def check_limit(quantity: str, value: int, limit: int, advice: str = "Split the table.") -> None:
    """Raise ValueError if `value` exceeds `limit`."""
    if value > limit:
        raise ValueError(f"{quantity} ({value:,}) exceeds the limit of {limit:,}. {advice}")


def check_size(byte_count: int, compressed_byte_count: int = MAX_BYTES) -> None:
    """Check a decompressed size and its compression ratio."""
    limit = max(UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_byte_count)
    check_limit("The size in bytes", byte_count, MAX_BYTES)
    check_limit("The decompressed size", byte_count, limit, "Save the table uncompressed.")


def check_shape(row_count: int, column_count: int, byte_count: int = MAX_CELLS) -> None:
    """Check a table's shape. One with more cells than `byte_count` is almost entirely padding."""
    quantity = f"The cell count of {row_count:,} rows by {column_count:,} columns"
    check_limit("The column count", column_count, MAX_COLUMNS)
    check_limit(quantity, row_count * column_count, MAX_CELLS)
    advice = "Delete the cells outside the table."
    check_limit(quantity, row_count * column_count, max(UNCHECKED_CELLS, byte_count), advice)
