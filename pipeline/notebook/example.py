"""The file that notebooks/10_your_data.ipynb reads when `path` is None."""

from pathlib import Path

from sklearn.datasets import load_wine

from kmresearch.export import write_atomically


def write_example(directory: Path) -> Path:
    """Write UCI's Wine as a spreadsheet export, with synthetic columns and two missing values."""
    table, cultivar = load_wine(return_X_y=True, as_frame=True)
    table.insert(0, "sample", [f"{row + 1:04}" for row in range(len(table))])
    table.insert(1, "cultivar", cultivar.map(dict(enumerate("ABC"))))
    table.insert(2, "bottle_ml", 750)
    table.loc[17, "ash"] = table.loc[102, "hue"] = None
    text = table.to_csv(sep=";", decimal=",", index=False, lineterminator="\n", float_format="%g")
    write_atomically(path := directory / "example_wines.csv", f"Analysis of wines\n\n{text}")
    return path
