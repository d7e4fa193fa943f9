"""Partition alignment between a Dask DataFrame and a result that is computed from it.

Dask's tune pass groups Parquet files into larger partitions when few of their columns are read.
It does so separately for each column selection, so the two sides of `table.assign(c=labels)` can
get different partitions, which loses or misplaces rows. The expression here exempts every query
that contains it from that pass. Other queries and Dask's configuration are unaffected.
"""

from dask.dataframe import DataFrame, Series
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Blockwise, Expr


class FixedPartitions(Blockwise):
    """An identity that moves to the root of its query, and there stops the tune pass.

    It is `Blockwise`, so that Dask treats it as aligned with its input and does not shuffle.
    """

    _parameters = ["frame"]

    @property
    def _meta(self) -> object:
        return self.frame._meta

    def _simplify_up(self, parent: object, dependents: object) -> Expr | None:
        """Swap with `parent`. Dask repeats simplification until no expression changes."""
        if isinstance(parent, FixedPartitions):
            return self
        if isinstance(parent, Expr):
            return FixedPartitions(parent.substitute(self, self.frame))
        return None

    def rewrite(self, kind: str, rewritten: dict) -> Expr:
        """Skip the tune pass for the whole subtree."""
        return self if kind == "tune" else super().rewrite(kind, rewritten)

    def _lower(self) -> Expr:
        """Remove this expression: lowering follows the tune pass."""
        return self.frame


def fix_partitions[Frame: (DataFrame, Series)](frame: Frame) -> Frame:
    """Return `frame`, such that no query that uses it regroups the partitions of its sources."""
    return new_collection(FixedPartitions(frame.expr))
