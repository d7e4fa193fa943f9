"""The benchmark data sets collected by Fränti and Sieranoja, which have ground-truth labels."""

from pathlib import Path

import numpy as np

from kmresearch.datasets.storage import File, LabeledArrays, Source

# Gagolewski's repository has all except Dim32, in one format and with labels.
MIRROR_URL = "https://github.com/gagolews/clustering-data-v1/raw/v1.1.0/sipu"
COLLECTION = "in the collection of Fränti and Sieranoja (2018)"

# Name: (authors, row count, digest).
SETS_2D = {
    "s1": ("Fränti and Virmajoki (2006)", 5000, "7e926cb3ee408888"),
    "s2": ("Fränti and Virmajoki (2006)", 5000, "223a30be85f99a77"),
    "s3": ("Fränti and Virmajoki (2006)", 5000, "ae4af16e8109ffaf"),
    "s4": ("Fränti and Virmajoki (2006)", 5000, "9d31ca5b5dcfd4a4"),
    "a1": ("Kärkkäinen and Fränti (2002)", 3000, "114cda0ac7134952"),
    "a2": ("Kärkkäinen and Fränti (2002)", 5250, "78f8724f70255514"),
    "a3": ("Kärkkäinen and Fränti (2002)", 7500, "c235814e64ada0bc"),
    "birch1": ("Zhang et al. (1997)", 100_000, "e7a81d95cc29bc43"),
    "birch2": ("Zhang et al. (1997)", 100_000, "15454300a2574753"),
    "unbalance": ("Rezaei and Fränti (2016)", 6500, "4e8ef578f4d6f837"),
    "d31": ("Veenman, Reinders and Backer (2002)", 3100, "f0a4a2e06c41c499"),
    "r15": ("Veenman, Reinders and Backer (2002)", 600, "bef8aaaa8f031c0e"),
    "aggregation": ("Gionis, Mannila and Tsaparas (2007)", 788, "00eb9a27ba769095"),
}


def _read_labeled(data_path: Path, labels_path: Path) -> LabeledArrays:
    return np.loadtxt(data_path), np.loadtxt(labels_path, dtype=int)


def _read_dim32(data_path: Path) -> LabeledArrays:
    """Derive the labels from the row order: each cluster is a block of 64 rows."""
    return np.loadtxt(data_path), np.arange(1024) // 64


def _create_source(name: str, authors: str, row_count: int, digest: str) -> Source:
    files = (
        File(f"{MIRROR_URL}/{name}.data.gz", (f"{name}.data.gz",)),
        File(f"{MIRROR_URL}/{name}.labels0.gz", (f"{name}.labels0.gz", f"{name}.labels.gz")),
    )
    citation = f"{authors}, {COLLECTION}"
    return Source(name, citation, files, _read_labeled, shape=(row_count, 2), digest=digest)


SOURCES = {name: _create_source(name, *metadata) for name, metadata in SETS_2D.items()}
SOURCES["dim32"] = Source(
    "dim32",
    f"Fränti, Virmajoki and Hautamäki (2006), {COLLECTION}",
    (File("https://cs.uef.fi/sipu/datasets/dim032.txt", ("dim032.txt", "dim32.data.gz")),),
    _read_dim32,
    shape=(1024, 32),
    digest="4ef7e1c95cccf906",
)
