"""Select a table's columns, evaluate its clusters and write the labels back to its file."""

from kmresearch.analysis.columns import choose_columns, column_weights, complete_rows, missing_rows
from kmresearch.analysis.diagnostics import (
    agreement,
    make_model,
    profiles,
    quality,
    silhouettes,
    stability,
)
from kmresearch.analysis.writing import write_labelled

__all__ = [
    "agreement",
    "choose_columns",
    "column_weights",
    "complete_rows",
    "make_model",
    "missing_rows",
    "profiles",
    "quality",
    "silhouettes",
    "stability",
    "write_labelled",
]
