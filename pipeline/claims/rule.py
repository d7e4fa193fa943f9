"""The rule that gives every claim its verdict."""

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from kmresearch.experiment.statistics import Estimate, compute_percentile_interval, format_number
from pipeline.claims.evidence import Evidence
from pipeline.distance_counts import COUNTING_RULE
from pipeline.samples import MIN_SAMPLE_SIZE, OPTIMUM_TOLERANCE

RELATIVE_TOLERANCE = 1.1
ACCURACY_TOLERANCE = 0.25
NEARLY_TWICE_RATIO = 1.5
FAR_HIGHER_RATIO = 1.25
ABOUT_EQUAL_RATIO = 1.05
STEADY_PERCENT = 90
MAX_LINEAR_EXPONENT = 1.25

RULE = f"""\
Each claim is split into **checks**. A check compares the 95% interval of a mean, or of a ratio or
difference of means, with the range that the claim needs. It is *met* if the interval lies inside
that range, *not met* if it lies outside, and otherwise *undecided*, as it also is with fewer than
{MIN_SAMPLE_SIZE} random runs. A claim **holds** if every check is met, **fails** if every check is
not met, and holds **partly** if it has checks of both kinds. Otherwise it is **inconclusive**.
Checks marked as context do not count.

A **printed figure** is a claim about a mean, and gets a tolerance: {RELATIVE_TOLERANCE - 1:.0%} for
iterations and ratios, and {ACCURACY_TOLERANCE} points for accuracy. An interval that merely covers
the figure is not enough. Failing means that the figure is not what the method gives on average; the
authors' few runs may still have given it. "Nearly twice" is at least {NEARLY_TWICE_RATIO} times,
"far higher" at least {FAR_HIGHER_RATIO} times, and "about equal" within
{ABOUT_EQUAL_RATIO - 1:.0%}. A method is steady if {STEADY_PERCENT}% of its runs end within
{OPTIMUM_TOLERANCE:.1%} of the lowest SSE found. A cost is linear if its exponent is below
{MAX_LINEAR_EXPONENT}.

Where a paper's data are lost or cannot be downloaded, a **stand-in** decides the claim, and the
verdict is marked †. On a stand-in only comparisons count, since its absolute figures follow from
our choice of it. So a printed accuracy is judged by its distance from the peak accuracy.

Our copies of the sources have lost steps and tables. Each claim is judged again under every
**reading** that changes one of its inputs. A verdict is **robust** if all of them give it.

{COUNTING_RULE}"""
VERDICTS = ("holds", "partly", "fails", "inconclusive")


class Check(NamedTuple):
    """An estimate, and the open range (`lower`, `upper`) that a claim requires of it."""

    quantity: str
    estimate: Estimate
    lower: float = -math.inf
    upper: float = math.inf
    is_context: bool = False

    @property
    def outcome(self) -> str:
        # Rounding keeps floating-point error from deciding a ratio of equal means.
        low, high = round(self.estimate.low, 9), round(self.estimate.high, 9)
        if self.lower < low and high < self.upper:
            return "met"
        return "not met" if high <= self.lower or low >= self.upper else "undecided"

    @property
    def requirement(self) -> str:
        if math.isinf(self.lower):
            return f"below {format_number(self.upper)}"
        if math.isinf(self.upper):
            return f"above {format_number(self.lower)}"
        return f"{format_number(self.lower)} to {format_number(self.upper)}"


class Claim(NamedTuple):
    id: str
    statement: str
    compute_checks: Callable[[Evidence], list[Check]]


def create_check(
    quantity: str,
    replicates: ArrayLike,
    *,
    lower: float = -math.inf,
    upper: float = math.inf,
    is_context: bool = False,
) -> Check:
    """Create a check from bootstrap replicates, or from an exact scalar."""
    return Check(quantity, compute_percentile_interval(replicates), lower, upper, is_context)


def decide_verdict(checks: list[Check]) -> str:
    outcomes = {check.outcome for check in checks if not check.is_context}
    if {"met", "not met"} <= outcomes:
        return "partly"
    if outcomes == {"met"}:
        return "holds"
    return "fails" if outcomes == {"not met"} else "inconclusive"
