"""Find totals, subtotals and means: rows whose label and numbers both prove them a summary."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SUM = (
    "(?:sub|grand|del|zwischen|gesamt|end)?(?:totaa?l[esit]?|totaux|sum|summ[ae]|som+[ae]?|suma)|"
    "overall|(?:ins)?gesamt|(?:gesamt|teil)?ergebnis|celkem|(?:mezi)?součet|spolu|razem|ogółem|"
    "összesen|yhteensä|ukupno|toplam|jumlah|tổng|итого?|всего|всього|разом|σύνολο|المجموع|"
    "[合总總総小][计計]|[합소총]계"
)
MEAN = (
    "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|gemiddelde|průměr|średnia|"
    "ortalama|среднее|平均[值値]?|평균"
)
LABEL = rf"(?i)(?:^|[\s(_-])(?:{SUM}|{MEAN})(?:$|[\s:：()*._])|^all$"
MIN_CONCLUSIVE_TERMS = 5  # nonzero terms from which one matching sum is no coincidence


def find_summary_rows(
    numbers: Sequence[np.ndarray], texts: Sequence[pa.ChunkedArray]
) -> tuple[list[int], list[int]]:
    """Return the indices of the summary rows, and of the first data row with each such label.

    A label is accepted only if every row that has it is a summary: "Average" may be a rating.
    """
    labels: dict[int, str] = {}
    for cells in texts if numbers else []:
        if pc.any(pc.match_substring_regex(cells.unique(), LABEL)).as_py():
            mask = pc.match_substring_regex(cells, LABEL).fill_null(False)
            indices = np.flatnonzero(mask).tolist()
            labels |= zip(indices, cells.filter(mask).to_pylist(), strict=True)
    if not labels:
        return [], []
    values = np.column_stack(numbers).astype(float)
    values[~np.isfinite(values)] = np.nan
    candidates, rejected = dict(sorted(labels.items())), dict[str, int]()
    for _ in range(10):  # A rejected row is data, and changes the sums that the others must match.
        failures = _find_mismatches(values, candidates) if candidates else {}
        if not failures:
            return list(candidates), sorted(rejected.values())
        rejected |= failures
        candidates = {index: label for index, label in candidates.items() if label not in failures}
    return [], sorted(rejected.values())


def _find_mismatches(values: np.ndarray, candidates: dict[int, str]) -> dict[str, int]:
    """Return each label with a row that summarizes no adjacent block of rows, and that row."""
    # Prefix sums of the data rows' values, counts and nonzero counts give any block's statistics.
    terms = np.stack([np.nan_to_num(values), ~np.isnan(values), np.abs(values) > 0], axis=1)
    prefix_sums = np.concatenate([np.zeros_like(terms[:1]), terms.cumsum(axis=0)])
    indices = list(candidates)
    total_below = prefix_sums[-1] - terms[indices].sum(axis=0)
    excluded = np.zeros_like(terms[0])
    starts, failures = [excluded], dict[str, int]()
    for index, next_index in zip(indices, [*indices[1:], len(values)], strict=True):
        if (label := candidates[index]) in failures:
            continue
        above = prefix_sums[index] - excluded
        blocks = [above - start for start in (*starts[:-50:-1], starts[0])]
        blocks += [prefix_sums[next_index] - prefix_sums[index + 1]]  # a total above its group
        blocks += [total_below] * (index == 0)
        is_match = _match_blocks(values[index], np.array(blocks), label, len(candidates) > 1)
        if is_match.any():
            # A total of several groups encloses their subtotals, whose boundaries are dropped.
            depth = int(is_match.argmax())
            del starts[len(starts) - (depth if depth < min(49, len(starts)) else 0) :]
            starts.append(above)
            excluded = excluded + terms[index]
        else:
            failures[label] = index
    return failures


def _match_blocks(row: np.ndarray, blocks: np.ndarray, label: str, has_peers: bool) -> np.ndarray:
    """Return whether `row` (d,) summarizes each block of sums, counts and nonzero counts.

    If `has_peers`, other summary rows must match too, so each needs less evidence.
    """
    sums, counts, nonzero_counts = blocks.transpose(1, 0, 2)
    is_given = ~np.isnan(row) & (counts > 0)
    is_sum = is_given & _is_rounded(row, sums, (counts + 1) / 2)
    is_mean = is_given & _is_rounded(row, sums / np.maximum(counts, 1), 0.99)
    is_evidence = (row != 0) & (counts > 1)
    means_match = (is_mean == is_given).all(axis=1) & (is_mean & is_evidence).any(axis=1)
    if re.search(f"(?i){MEAN}", label):
        return means_match
    # Columns such as a year or a rate are not additive, so a total need not match in all.
    mismatch_counts = (is_given & ~is_sum & ~is_mean).sum(axis=1)
    term_counts = (nonzero_counts * (is_sum & is_evidence)).sum(axis=1)
    matches = (term_counts >= MIN_CONCLUSIVE_TERMS) | (term_counts > 0) & (mismatch_counts == 0)
    if has_peers:
        matches |= (is_sum & (row != 0)).sum(axis=1) > mismatch_counts
        matches |= is_sum.any(axis=1) & (is_sum == is_given).all(axis=1)
    return matches | means_match & (label.lower() == "all")


def _is_rounded(row: np.ndarray, exact: np.ndarray, max_units: np.ndarray | float) -> np.ndarray:
    """Return whether `row` is `exact` rounded, or within 0.2% and `max_units` of its last digit."""
    units = np.select([row.round(x) == row for x in range(7)], [10.0**-x for x in range(7)])
    tolerance = np.clip(units * max_units, 1e-6 * np.abs(row), 2e-3 * np.abs(row))
    return np.abs(exact - row) <= np.maximum(tolerance, units % 1 / 2)


def has_unlabeled_total(numbers: Sequence[np.ndarray]) -> bool:
    """Return whether the last row is the sum of the others in every column where it has a value."""
    columns = [column for column in numbers if not np.isnan(column[-1])]
    min_terms = MIN_CONCLUSIVE_TERMS * (1 if len(columns) > 1 else 2)
    sums = (x[:-1].sum(dtype=float, where=~np.isnan(x[:-1])) for x in columns)
    if not all(math.isclose(a, b[-1], rel_tol=1e-6) for a, b in zip(sums, columns, strict=True)):
        return False
    return any(column[-1] and np.count_nonzero(column[:-1]) >= min_terms for column in columns)
