"""Data sets and readings of Wang, Liu and Zhao."""

from pipeline.runs import Method, Reading

GAUSSIANS = [f"five-gaussians:n={n}" for n in (1500, 2500, 5000, 10_000)]
DATASETS = [*GAUSSIANS, "iris-uci", "wine"]
WITHOUT_COMPRESSION = {"distances": "clustering_distances", "ms": "clustering_ms"}
READINGS = {
    "default": Reading(),
    "cloning": Reading({"growth": "cloning"}),
    "no-newcomers": Reading({"growth": "none"}),
    "decay-from-start": Reading({"decay_after": 0}),
    "radius-0.02": Reading({"radius": 0.02}),
    "radius-0.1": Reading({"radius": 0.1}),
    "weighted": Reading({"weighted": True}),
    **{
        f"draw-{draw}": Reading(datasets={name: f"{name}:draw={draw}" for name in GAUSSIANS})
        for draw in (1, 2)
    },
    "compression-uncounted": Reading(columns=WITHOUT_COMPRESSION),
}


def create_control(row_count: int = 100) -> Method:
    """Return ARIA-Kmeans without compression: its antibodies are `row_count` random rows."""
    return Method("aria", population=row_count, generations=1, mutation=1e-9, radius=1e-9)
