"""Time read_table against pandas, which is told each file's format, and check that both agree.

Usage: python -m benchmarks.reading
"""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from kmresearch.export import write_atomically
from kmresearch.reading import read_table
from pipeline.project import get_results_directory


def make_numeric_table(n: int, d: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(50, 30, (n, d)).round(4)
    return pd.DataFrame(values).add_prefix("x")


def generate_cases(directory: Path) -> Iterator[tuple[str, Callable[[], pd.DataFrame], Path]]:
    """Write each file in turn, and yield its name, the pandas call that reads it, and its path."""
    large = make_numeric_table(200_000, 10)
    mixed = large.assign(
        x0=np.arange(len(large)), x1="Lee, Ann", x2=large["x2"].where(large.x3 > 0)
    )
    texts: dict[str, tuple[pd.DataFrame, dict]] = {
        "numbers": (make_numeric_table(1_000_000, 10), {}),
        "text, quotes and missing values": (mixed, {}),
        "semicolons and decimal commas": (large, {"sep": ";", "decimal": ","}),
        "spaces": (large, {"sep": " "}),
        "wide": (make_numeric_table(1000, 2000), {}),
        "small": (make_numeric_table(150, 4), {}),
    }
    path = directory / "table.csv"
    for name, (table, options) in texts.items():
        table.to_csv(path, index=False, **options)
        yield name, partial(pd.read_csv, path, **options), path
    path.write_text("Survey\n" + large.to_csv(index=False) + "Source: our own\n")
    yield "title and footnote", partial(pd.read_csv, path, skiprows=1, nrows=len(large)), path
    large[:10_000].to_excel(path := directory / "table.xlsx", index=False)
    yield "workbook", partial(pd.read_excel, path, engine="calamine"), path


def main() -> None:
    records = []
    with tempfile.TemporaryDirectory() as directory:
        for name, read_with_pandas, path in generate_cases(Path(directory)):
            read_detected = partial(read_table, path)
            pd.testing.assert_frame_equal(table := read_detected(), read_with_pandas())
            seconds = (
                min(timeit.repeat(read, number=1, repeat=3))
                for read in (read_detected, read_with_pandas)
            )
            records.append((name, *table.shape, *seconds))
    times = pd.DataFrame(records, columns=["file", "rows", "columns", "read_table", "pandas"])
    write_atomically(
        get_results_directory() / "benchmarks/reading.csv",
        times.to_csv(index=False, float_format="%.3g"),
    )
    print(times.to_string(index=False))


if __name__ == "__main__":
    main()
