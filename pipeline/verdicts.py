"""Write docs/verdicts.md, and the metrics and plot data that DVC displays."""

import json
from collections import Counter

import pandas as pd

from kmresearch.export import to_markdown, write_atomically
from pipeline.claims.assessment import (
    SOURCES,
    Assessment,
    assess_claims,
    describe_disagreements,
    tabulate_checks,
    tabulate_verdicts,
)
from pipeline.claims.rule import RULE, VERDICTS
from pipeline.project import find_project_root, get_results_directory, load_params
from pipeline.records import describe_provenance, read_records, write_records

# Each metric is the estimate of the first check of a claim.
HEADLINE_CLAIMS = {
    "spatial": {"iteration_speedup": "S11", "distance_ratio": "S9", "wilt_sse_range": "S6"},
    "aria": {"distance_ratio": "W2", "wine_optimal_percent": "W7"},
    "dynamic": {"wine_accuracy_gain": "D3", "iris_accuracy_gain": "D5"},
}
ROBUST_TITLES = {"holds": "reproduced under every reading", "fails": "reproduced under none"}

type Assessments = dict[str, list[Assessment]]


def tabulate_robust_verdicts(assessments: Assessments) -> pd.DataFrame:
    """Return the summary that README.md repeats: only verdicts that every reading gives."""
    rows = []
    for name, items in assessments.items():
        row = {"source": SOURCES[name].title}
        for verdict, title in ROBUST_TITLES.items():
            row[title] = " ".join(
                f"{item.claim.statement}{item.marker}."
                for item in items
                if item.is_robust and item.verdict == verdict
            )
        other_count = sum(not item.is_robust or item.verdict == "partly" for item in items)
        rows.append(row | {"mixed or inconclusive": f"{other_count} of {len(items)}"})
    return pd.DataFrame(rows)


def format_page(assessments: Assessments) -> str:
    items = [item for source_items in assessments.values() for item in source_items]
    counts = Counter(item.verdict for item in items)
    selected = [f"`{name}`" for name in load_params("verdicts").values() if name != "default"]
    parts = [
        "# Verdicts\n",
        f"{len(items)} claims, under the {' and '.join(selected) or 'default'} reading: "
        f"{', '.join(f'{verdict} {counts[verdict]}' for verdict in VERDICTS)}. "
        "S is the spatial start, W is ARIA-Kmeans, D is the dynamic start and T is the tutorial. "
        "† rests on stand-in data. The key figure is the least favourable check.\n",
        to_markdown(tabulate_verdicts(items)),
        "## Robustness\n",
        "![The verdict on each claim under each reading](../figures/00_overview/readings.png)\n",
        to_markdown(tabulate_robust_verdicts(assessments)),
        "## The rule\n",
        RULE,
        "`./run dvc repro` writes this page from data/results, with the seeds in params.yaml. "
        + describe_provenance(pd.concat(map(read_records, ("spatial", "bearing"))))
        + "\n",
    ]
    for name, source in SOURCES.items():
        parts += [
            f"## {source.title}\n",
            f"[{source.notebook}.ipynb](../notebooks/{source.notebook}.ipynb) explains the method "
            "and its readings. Readings that change a verdict:\n",
            describe_disagreements(assessments[name]),
            to_markdown(tabulate_checks(assessments[name])),
        ]
    return "\n".join(parts)


def compute_metrics(items: list[Assessment]) -> dict[str, dict | str]:
    estimates = {item.claim.id: round(item.checks[0].estimate.value, 3) for item in items}
    counts = Counter(item.verdict for item in items)
    metrics: dict[str, dict | str] = {"count": {verdict: counts[verdict] for verdict in VERDICTS}}
    for source, claims in HEADLINE_CLAIMS.items():
        metrics[source] = {name: estimates[claim] for name, claim in claims.items()}
    return metrics | {item.claim.id: item.verdict for item in items}


def main() -> None:
    assessments = {name: assess_claims(name) for name in SOURCES}
    items = [item for source_items in assessments.values() for item in source_items]
    write_atomically(find_project_root() / "docs/verdicts.md", format_page(assessments))
    metrics = json.dumps(compute_metrics(items), indent=1)
    write_atomically(get_results_directory() / "metrics.json", metrics + "\n")
    rows = (
        {
            "claim": item.claim.id,
            "verdict": item.verdict,
            "agreement_percent": round(100 * item.agreement_count / len(item.verdicts)),
        }
        for item in items
    )
    write_records("verdicts", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
