"""Variants of named data sets, written `name:modifier:modifier`.

The modifiers are `training` or `test` for Wilt and Avila, and `n=<rows>`, `draw=<seed>` or
`draw=each` for generated data. With `draw=each`, every seed of a study gets a new sample.
"""

import re
from dataclasses import replace

from kmresearch.datasets import Dataset, five_gaussians, load_dataset, overlapping_blobs

EACH_DRAW = "draw=each"
TRAINING_ROW_COUNTS = {"wilt": 4339, "avila": 10430}  # the training file precedes the test file
GENERATORS = {"overlapping-blobs": overlapping_blobs, "five-gaussians": five_gaussians}
STAND_INS = {*GENERATORS, "femto", "bearing-stand-in"}
TITLES = {
    "iris-uci": "Iris",
    "iris": "Fisher's Iris",
    "wine": "Wine",
    "wilt": "Wilt",
    "avila": "Avila",
    "letter": "Letter",
    "activity": "Activity",
    "overlapping-blobs": "2-D blobs",
    "five-gaussians": "Gaussians",
    "xjtu-sy": "XJTU-SY",
    "femto": "FEMTO",
    "bearing-stand-in": "Generated vibration",
}


def load_variant(variant: str, *, download: bool = False) -> Dataset:
    """Load a data set or a variant of it. `draw=each` loads draw 0."""
    name, *modifiers = variant.split(":")
    if not modifiers:
        data = load_dataset(name, download=download)
    elif name in TRAINING_ROW_COUNTS and modifiers in (["training"], ["test"]):
        data, boundary = load_dataset(name, download=download), TRAINING_ROW_COUNTS[name]
        rows = slice(boundary) if modifiers == ["training"] else slice(boundary, None)
        data = replace(data, X=data.X[rows], y=data.y[rows])
    elif name in GENERATORS and all(re.fullmatch(r"n=\d+|draw=(\d+|each)", m) for m in modifiers):
        pairs = (modifier.split("=") for modifier in modifiers if modifier != EACH_DRAW)
        options = {key.replace("draw", "random_state"): int(value) for key, value in pairs}
        data = GENERATORS[name](**options)
    else:
        raise ValueError(
            f"Unknown variant {variant!r}: {list(TRAINING_ROW_COUNTS)} take ':training' or "
            f"':test', and {list(GENERATORS)} take ':n=<rows>', ':draw=<seed>' and ':{EACH_DRAW}'."
        )
    return replace(data, name=variant)


def is_stand_in(variant: str) -> bool:
    """Return whether the data replace a paper's own, which are lost or cannot be downloaded."""
    return variant.split(":")[0] in STAND_INS


def format_title(variant: str) -> str:
    name, *modifiers = variant.split(":")
    return " ".join([TITLES.get(name, name), *(m for m in modifiers if m != EACH_DRAW)])
