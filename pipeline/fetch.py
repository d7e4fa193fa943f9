"""Download the data sets, and list the unavailable ones in data/results/missing/<group>.txt.

Stages depend on these lists, so they run again when a missing file arrives.
"""

import time

from kmresearch.datasets import DatasetUnavailable, bearings, franti, load_dataset, storage, uci
from kmresearch.export import write_atomically
from pipeline.project import get_results_directory

GROUPS = {"uci": uci.SOURCES, "franti": franti.SOURCES, "bearings": bearings.SOURCES}


def main() -> None:
    for group, names in GROUPS.items():
        missing, download = [], True
        for name in names:
            start_time = time.monotonic()
            try:
                load_dataset(name, download=download)
            except DatasetUnavailable as error:
                print(error)
                missing.append(name)
                # After one timeout, skip the remaining downloads from the same server.
                download &= time.monotonic() - start_time < storage.TIMEOUT_SECONDS
        write_atomically(
            get_results_directory() / "missing" / f"{group}.txt",
            "".join(f"{name}\n" for name in missing),
        )


if __name__ == "__main__":
    main()
