"""Selection of the number of clusters: by scoring a range of k, or by adapting k during a fit."""

from kmresearch.selection.choose_k import choose_k
from kmresearch.selection.isodata import isodata
from kmresearch.selection.recommendation import Choice
from kmresearch.selection.rpcl import rpcl
from kmresearch.selection.x_means import x_means

__all__ = ["Choice", "choose_k", "isodata", "rpcl", "x_means"]
