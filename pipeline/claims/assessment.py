"""Judge every claim under every reading that applies to it, and tabulate the results."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from kmresearch.experiment.statistics import format_number
from kmresearch.validation import check_choice
from pipeline.claims import aria, dynamic, spatial, tutorial
from pipeline.claims.evidence import Evidence, Samples
from pipeline.claims.rule import Check, Claim, decide_verdict
from pipeline.project import load_params
from pipeline.readings.aria import READINGS as ARIA_READINGS
from pipeline.readings.dynamic import READINGS as DYNAMIC_READINGS
from pipeline.readings.spatial import READINGS as SPATIAL_READINGS
from pipeline.readings.tutorial import READINGS as TUTORIAL_READINGS
from pipeline.records import read_records
from pipeline.runs import Reading
from pipeline.samples import add_derived_columns, format_estimate
from pipeline.variants import is_stand_in


class Source(NamedTuple):
    title: str
    notebook: str
    claims: list[Claim]
    readings: Mapping[str, Reading]
    record_names: str


SOURCES = {
    "spatial": Source(
        "Spatial start (Song, Su and Shi)",
        "01_spatial",
        spatial.CLAIMS,
        SPATIAL_READINGS,
        "spatial bearing",
    ),
    "aria": Source(
        "ARIA-Kmeans (Wang, Liu and Zhao)", "02_aria", aria.CLAIMS, ARIA_READINGS, "aria"
    ),
    "dynamic": Source(
        "Dynamic start", "03_dynamic", dynamic.CLAIMS, DYNAMIC_READINGS, "dynamic outliers cost"
    ),
    "tutorial": Source(
        "Tutorial", "04_tutorial", tutorial.CLAIMS, TUTORIAL_READINGS, "outliers cost"
    ),
}


class Assessment(NamedTuple):
    """A claim's checks under the selected reading, and its verdict under each that applies."""

    claim: Claim
    checks: list[Check]
    verdicts: dict[str, str]
    uses_stand_in: bool

    @property
    def verdict(self) -> str:
        return decide_verdict(self.checks)

    @property
    def agreement_count(self) -> int:
        return list(self.verdicts.values()).count(self.verdict)

    @property
    def is_robust(self) -> bool:
        return self.verdict != "inconclusive" and self.agreement_count == len(self.verdicts)

    @property
    def key_check(self) -> Check:
        """The first check that is not met, else the first undecided one, else the first."""
        priority = ["not met", "undecided", "met"]
        return min(self.checks, key=lambda check: (check.is_context, priority.index(check.outcome)))

    @property
    def marker(self) -> str:
        return " †" if self.uses_stand_in else ""


def assess_claims(
    name: str, read: Callable[[str], pd.DataFrame] = read_records
) -> list[Assessment]:
    """Judge the claims of source `name`, under the reading that params.yaml selects."""
    source = SOURCES[name]
    selected = load_params("verdicts").get(name, "default")
    check_choice(f"verdicts.{name}", selected, source.readings)
    samples: Samples = {}
    for runs in map(read, source.record_names.split()):
        runs = add_derived_columns(runs) if "sse" in runs else runs
        samples |= dict(iter(runs.groupby(["dataset", "method"])))

    assessments = []
    for claim in source.claims:
        checks, verdicts = {}, {}
        inputs: dict[str, set] = {}
        for label, reading in source.readings.items():
            evidence = Evidence(samples, name, reading)
            checks[label] = claim.compute_checks(evidence)
            if evidence.inputs not in inputs.values():
                verdicts[label] = decide_verdict(checks[label])
            inputs[label] = evidence.inputs
        uses_stand_in = any(is_stand_in(dataset) for dataset, _, _ in inputs[selected])
        assessments.append(Assessment(claim, checks[selected], verdicts, uses_stand_in))
    return assessments


def describe_agreement(item: Assessment) -> str:
    """Count the readings that agree, and name the exception if there is exactly one."""
    exceptions = [
        f"{name}: {other}" for name, other in item.verdicts.items() if other != item.verdict
    ]
    count = f"{item.agreement_count} of {len(item.verdicts)}"
    return f"{count} ({exceptions[0]})" if len(exceptions) == 1 else count


def tabulate_verdicts(assessments: list[Assessment]) -> pd.DataFrame:
    """Return one row per claim: its verdict, key figure and robustness."""
    return pd.DataFrame(
        {
            "claim": f"{item.claim.id}. {item.claim.statement}",
            "verdict": item.verdict + item.marker,
            "key figure": f"{item.key_check.quantity}: "
            f"{format_number(item.key_check.estimate.value)} (needs {item.key_check.requirement})",
            "readings that agree": describe_agreement(item),
        }
        for item in assessments
    )


def tabulate_checks(assessments: list[Assessment]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "claim": item.claim.id,
            "check": check.quantity + (" (context)" if check.is_context else ""),
            "measured (95% interval)": format_estimate(check.estimate),
            "needs": check.requirement,
            "outcome": check.outcome,
        }
        for item in assessments
        for check in item.checks
    )


def describe_disagreements(assessments: list[Assessment]) -> str:
    """Return a Markdown list of the readings that give a claim another verdict."""
    lines = []
    for item in assessments:
        readings = defaultdict(list)
        for reading, verdict in item.verdicts.items():
            if verdict != item.verdict:
                readings[verdict].append(f"`{reading}`")
        if readings:
            others = (
                f"*{verdict}* under {', '.join(names)}" for verdict, names in readings.items()
            )
            lines.append(f"- **{item.claim.id}** ({item.verdict}): {'; '.join(others)}.")
    return "\n".join(lines or ["Every reading gives the same verdicts."]) + "\n"
