"""Progress output on stderr. `KMRESEARCH_QUIET=1` disables it."""

import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

lazy from tqdm import tqdm


def _is_quiet() -> bool:
    return os.environ.get("KMRESEARCH_QUIET", "0") not in ("", "0")


def create_progress_bar(description: str, total: int | None, **options: Any) -> tqdm:
    """Return a tqdm bar that clears itself when closed."""
    return tqdm(desc=description, total=total, leave=False, disable=_is_quiet(), **options)


def wait_with_progress(
    future: Future, description: str, total: int, get_count: Callable[[], int]
) -> None:
    """Wait for `future`, with a progress bar after two seconds, and raise its exception if any."""
    if not wait([future], timeout=2).done:
        with create_progress_bar(description, total) as bar:
            while not wait([future], timeout=0.05).done:
                bar.update(min(get_count(), total) - bar.n)
    future.result()


@functools.cache
def report_compilation() -> None:
    """Report, once per process, that kernels are being compiled."""
    if not _is_quiet():
        print("kmresearch: compiling for this machine (some seconds, once)", file=sys.stderr)
