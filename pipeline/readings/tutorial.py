"""Readings of the tutorial."""

from pipeline.runs import Reading

READINGS = {
    "default": Reading(),
    "random-start": Reading(methods={"first": "random"}),
    "squared-medoid-cost": Reading(methods={"k-medoids": "k-medoids-squared"}),
}
