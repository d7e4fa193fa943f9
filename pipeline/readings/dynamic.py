"""Data sets and readings of the dynamic start."""

from pipeline.runs import Reading

DATASETS = ["wine", "iris-uci"]
READINGS = {
    "default": Reading(),
    "shuffled": Reading({"shuffle": True}),
    "limit-recomputed": Reading({"limit": "recomputed"}),
    "limit-fixed": Reading({"limit": "fixed"}),
    "limit-fixed-shuffled": Reading({"limit": "fixed", "shuffle": True}),
    "last-pass-uncounted": Reading(columns={"n_iter": "n_updates"}),
}
