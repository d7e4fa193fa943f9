"""Named data sets from the UCI Machine Learning Repository, read from its zip archives."""

import io
import re
import zipfile
from functools import partial
from pathlib import Path

import pandas as pd

from kmresearch.datasets import uci_api
from kmresearch.datasets.storage import File, LabeledArrays, Source

BASE_URL = "https://archive.ics.uci.edu"
NAMES_BY_ID = {59: "letter", 285: "wilt", 427: "activity", 459: "avila"}


def get_source(uci_id: int) -> Source:
    """Return the named source with `uci_id`, or else a source that downloads through UCI's API."""
    if uci_id in NAMES_BY_ID:
        return SOURCES[NAMES_BY_ID[uci_id]]
    name, download = f"uci-{uci_id}", partial(uci_api.download_table, uci_id)
    file = File(f"{BASE_URL}/dataset/{uci_id}", (f"{name}.csv",), download)
    citation = f"UCI Machine Learning Repository, data set {uci_id}"
    return Source(name, citation, (file,), uci_api.read_csv)


def _read_members(
    path: Path, *, patterns: tuple[str, ...], label_index: int, header: int | None = None
) -> LabeledArrays:
    """Concatenate the CSV files that match the regexes `patterns`, in a zip or a directory."""
    tables = []
    root = path if path.is_dir() else zipfile.Path(io.BytesIO(path.read_bytes()))
    files: list[Path | zipfile.Path] = list(root.glob("**"))
    files.sort(key=lambda file: file.name)
    for pattern in patterns:
        if not (matches := [file for file in files if re.fullmatch(pattern, file.name)]):
            raise ValueError(f"{path.name} contains no file that matches {pattern}.")
        tables += [pd.read_csv(io.BytesIO(file.read_bytes()), header=header) for file in matches]
    return _split_labels(pd.concat(tables), label_index)


def _split_labels(table: pd.DataFrame, label_index: int) -> LabeledArrays:
    labels = table.pop(table.columns[label_index])
    return table.to_numpy(float), labels.to_numpy()


def _read_letter(path: Path) -> LabeledArrays:
    if path.suffix == ".csv":
        return uci_api.read_csv(path)
    if path.suffix == ".zip":
        return _read_members(path, patterns=(r"letter-recognition\.data",), label_index=0)
    return _split_labels(pd.read_csv(path, header=None), 0)


def _list_files(archive_path: str, *patterns: str) -> tuple[File]:
    return (File(f"{BASE_URL}/static/public/{archive_path}.zip", patterns),)


SOURCES = {
    "wilt": Source(
        "wilt",
        "Johnson, Tateishi and Hoan (2013); UCI data set 285",
        _list_files("285/wilt", "wilt.zip", "wilt/"),
        partial(
            _read_members, patterns=(r"training\.csv", r"testing\.csv"), label_index=0, header=0
        ),
        shape=(4839, 5),
        digest="7d7c6f4ff7a8cd96",
    ),
    "avila": Source(
        "avila",
        "De Stefano, Maniaci, Fontanella and Scotto di Freca (2018); UCI data set 459",
        _list_files("459/avila", "avila.zip", "avila/"),
        partial(_read_members, patterns=(r"avila-t[rs]\.txt",), label_index=-1),
        shape=(20867, 10),
        digest="33cfbb756c4e24f1",
    ),
    "letter": Source(
        "letter",
        "Frey and Slate (1991); UCI data set 59",
        _list_files(
            "59/letter+recognition",
            "letter.zip",
            "letter*.zip",
            "letter-recognition.data",
            "letter-recognition.data.gz",
            "uci-59.csv",
        ),
        _read_letter,
        shape=(20000, 16),
        digest="6990e2864eff7b03",
    ),
    "activity": Source(
        "activity",
        "Shinmoto Torres, Ranasinghe, Shi and Sample (2013); UCI data set 427, room 1",
        _list_files(
            "427/activity+recognition+with+healthy+older+people+using+a+batteryless+wearable+sensor",
            "activity.zip",
            "activity*older*.zip",
            "S1_Dataset/",
        ),
        partial(_read_members, patterns=(r"d1p\d\d[MF]",), label_index=-1),
        shape=(52482, 8),
        digest="ac19e73f1947f27d",
    ),
}
