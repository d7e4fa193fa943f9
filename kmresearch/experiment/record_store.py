"""The append-only CSV file that `compare` saves to and resumes from."""

import codecs
import csv
import io
import os
import zlib
from collections import defaultdict
from math import nan
from pathlib import Path

from kmresearch.experiment.records import CASE_COLUMNS
from kmresearch.experiment.runs import RunResult

FORMAT_VERSION = "1"
KEY_COLUMNS = (*CASE_COLUMNS, "method")
_HEADER = ",".join(("format", *KEY_COLUMNS, *RunResult._fields, "fingerprint", "checksum")).encode()


class RecordStore:
    """`results[fingerprint][seed]` is the latest result of each run in the file at `path`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.results: dict[str, dict[int, RunResult]] = defaultdict(dict)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        content = self.path.read_bytes() if self.path.exists() else b""
        if _HEADER.startswith(content):
            self._append_bytes(_HEADER[len(content) :] + b"\n")
            return
        header, *lines = content.removeprefix(codecs.BOM_UTF8).splitlines() or [b""]
        if header != _HEADER:
            raise ValueError(
                f"{self.path} does not have the header of record format {FORMAT_VERSION}. "
                "It was not modified; choose another path."
            )
        valid_lines = [line for line in lines if line == _append_checksum(line.rpartition(b",")[0])]
        for version, *cells, fingerprint, _ in csv.reader(map(bytes.decode, valid_lines)):
            if version != FORMAT_VERSION:
                raise ValueError(f"{self.path} is in format {version}; choose another path.")
            result = _parse_result(cells[len(KEY_COLUMNS) :])
            self.results[fingerprint][result.seed] = result
        if not content.endswith((b"\n", b"\r")):
            if lines[-1:] != valid_lines[-1:]:  # an interrupted write
                os.truncate(self.path, len(content) - len(lines[-1]))
            else:
                self._append_bytes(b"\n")

    def append_results(self, key: tuple, fingerprint: str, results: list[RunResult]) -> None:
        """Save `results`, except failures that are already saved with the same error."""
        # The apostrophe stops a spreadsheet from evaluating a name as a formula.
        key = tuple(f"'{name}" if str(name).lstrip()[0] in "=+-@" else name for name in key)
        writer = csv.writer(buffer := io.StringIO())
        for result in results:
            previous = self.results[fingerprint].get(result.seed)
            if previous is None or previous.error != result.error:
                cells = [None if value != value else value for value in result[:-1]]
                history = " ".join(map(str, result.history))
                writer.writerow([FORMAT_VERSION, *key, *cells, history, fingerprint])
        rows = buffer.getvalue().encode().splitlines()
        self._append_bytes(b"".join(_append_checksum(row) + b"\n" for row in rows))

    def _append_bytes(self, content: bytes) -> None:
        with self.path.open("ab") as file:
            file.write(content)


def _append_checksum(row: bytes) -> bytes:
    return b"%s,%08x" % (row, zlib.crc32(row))


def _parse_result(cells: list[str]) -> RunResult:
    seed, sse, n_iter, converged, *measurements, start, error, history = cells
    numbers = [float(cell) if cell else nan for cell in (sse, n_iter, *measurements)]
    fields = [int(seed), *numbers[:2], converged == "True", *numbers[2:]]
    return RunResult._make(
        [*fields, start or None, error or None, tuple(map(float, history.split()))]
    )
