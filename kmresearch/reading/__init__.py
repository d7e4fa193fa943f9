"""Read a table: decompress, parse the format, locate the header and the data, infer the types."""

from kmresearch.reading.table_file import TableFile, open_table, read_table

__all__ = ["TableFile", "open_table", "read_table"]
