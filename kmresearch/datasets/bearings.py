"""Two-axis vibration of bearings that were run to failure. The user supplies the files."""

from pathlib import Path

import pandas as pd

from kmresearch.datasets.storage import File, LabeledArrays, Source

# The row count in Song, Su and Shi's experiment. The last rows are used: they contain the fault.
ROW_COUNT = 1_638_400
XJTU_RECORDING_COUNT = 52
XJTU_URL = "https://github.com/WangBiaoXJTU/xjtu-sy-bearing-datasets (directory Bearing1_5)"
FEMTO_URL = (
    "https://github.com/wkzs111/phm-ieee-2012-data-challenge-dataset "
    "(directory Learning_set/Bearing2_2)"
)


def _refuse_download(url: str, path: Path) -> None:
    raise FileNotFoundError("no file, and no direct download exists")


def _read_xjtu(first_path: Path) -> LabeledArrays:
    """Read 1.csv to 52.csv by name, so that a missing recording is an error."""
    paths = [first_path.with_stem(str(index + 1)) for index in range(XJTU_RECORDING_COUNT)]
    return pd.concat(map(pd.read_csv, paths)).to_numpy(float)[-ROW_COUNT:], None


def _read_femto(path: Path) -> LabeledArrays:
    """Read the last two columns of the publisher's recordings, or of their concatenation."""
    if path.suffix == ".csv":
        paths = sorted(path.parent.glob("acc_*.csv"))
        table = pd.concat(pd.read_csv(file, header=None) for file in paths)
    else:
        table = pd.read_csv(path)
    return table.iloc[-ROW_COUNT:, -2:].to_numpy(float), None


# Both collections use the same directory names, so the patterns include the first file's name.
SOURCES = {
    "xjtu-sy": Source(
        "xjtu-sy",
        "Wang, Lei, Li and Li (2020); XJTU-SY, bearing 1_5",
        (File(XJTU_URL, ("Bearing1_5/1.csv",), _refuse_download),),
        _read_xjtu,
        k=2,
        shape=(ROW_COUNT, 2),
    ),
    "femto": Source(
        "femto",
        "Nectoux et al. (2012); FEMTO-ST PRONOSTIA, bearing 2_2",
        (File(FEMTO_URL, ("Bearing2_2/acc_00001.csv", "bearing2_2.csv.xz"), _refuse_download),),
        _read_femto,
        k=2,
        shape=(ROW_COUNT, 2),
        digest="76493736a83ca57e",
    ),
}
