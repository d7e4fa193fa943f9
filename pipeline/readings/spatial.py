"""Data sets, baselines and readings of Song, Su and Shi."""

from pipeline.runs import Method, Reading
from pipeline.variants import EACH_DRAW

BLOBS = f"overlapping-blobs:{EACH_DRAW}"
UCI_DATASETS = ["iris-uci", "wilt", "avila", "letter", "activity"]
BASELINES = [Method("random"), Method("k-means++-classic")]
TRAINING_PARTS = {"wilt": "wilt:training", "avila": "avila:training"}
TEST_PARTS = {"wilt": "wilt:test", "avila": "avila:test"}
READINGS = {
    "default": Reading(),
    "farthest-row": Reading({"rule": "farthest"}),
    "random-row": Reading({"rule": "random"}),
    "d2-weighted-row": Reading({"rule": "d2"}),
    "m-raised-per-rejection": Reading({"rule": "rejection"}),
    "m-from-1.5k": Reading({"start_m": "1.5k"}),
    "restart-at-new-m": Reading({"restart": True}),
    "c1-exempt": Reading({"exempt_c1": True}),
    "training-part": Reading(datasets=TRAINING_PARTS),
    "training-part-c1-exempt": Reading({"exempt_c1": True}, TRAINING_PARTS),
    "test-part": Reading(datasets=TEST_PARTS),
    "test-part-c1-exempt": Reading({"exempt_c1": True}, TEST_PARTS),
    **{
        f"single-draw-{draw}": Reading(datasets={BLOBS: f"overlapping-blobs:draw={draw}"})
        for draw in (1, 2, 3)
    },
    "generated-vibration": Reading(datasets={"femto": "bearing-stand-in"}),
    "last-pass-uncounted": Reading(columns={"n_iter": "n_updates"}),
}
