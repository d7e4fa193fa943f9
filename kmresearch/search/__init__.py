"""The search for the lowest SSE behind `init="auto"`. Start reading at `driver.run_search`."""

from kmresearch.search.driver import run_search
from kmresearch.search.options import SearchOptions

__all__ = ["SearchOptions", "run_search"]
