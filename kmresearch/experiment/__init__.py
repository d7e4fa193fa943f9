"""Comparisons of initializers: `compare` runs them, `summarize` and `rank_methods` analyze."""

from kmresearch.experiment.compare import compare
from kmresearch.experiment.ranking import Ranking, rank_methods
from kmresearch.experiment.summary import summarize

__all__ = ["Ranking", "compare", "rank_methods", "summarize"]
