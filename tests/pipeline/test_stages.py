"""dvc.yaml declares what each stage imports, and little else."""

import ast
import json
from functools import cache
from pathlib import Path

import nbformat
import pytest
from dvc.repo import Repo

ROOT = Path(__file__).parents[2]
SELECTION_PACKAGE = ROOT / "kmresearch/selection"
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def stages():
    with Repo(str(ROOT), uninitialized=True) as repo:
        return {stage.name: stage for stage in repo.index.stages}


def find_module(name):
    path = ROOT / name.replace(".", "/")
    return next((p for p in (path / "__init__.py", path.with_suffix(".py")) if p.is_file()), None)


@cache
def parse_source(path):
    if path.suffix == ".py":
        return ast.parse(path.read_text("utf-8"))
    cells = nbformat.read(path, 4).cells
    return ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))


# The package's facade loads these names on first use, so only those that a module uses count.
LAZY_EXPORTS = {
    f"kmresearch.{alias.name}": f"{node.module}.{alias.name}"
    for node in parse_source(find_module("kmresearch")).body
    if isinstance(node, ast.ImportFrom) and node.is_lazy
    for alias in node.names
}


def list_imported_names(path):
    """List the dotted names that a file imports, lazily or in a function, or uses as `km.name`."""
    for node in ast.walk(parse_source(path)):
        match node:
            case ast.ImportFrom() if not (node.is_lazy and path == find_module("kmresearch")):
                assert not node.level, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.Attribute(value=ast.Name(id="km" | "kmresearch")):
                yield f"kmresearch.{node.attr}"


def collect_sources(*paths):
    """Return the transitive imports of `paths`, without files that hold only a docstring."""
    pending, visited = set(paths), set()
    while pending:
        visited.add(path := pending.pop())
        for name in list_imported_names(path):
            if name.startswith("kmresearch.plot") and path.is_relative_to(SELECTION_PACKAGE):
                continue  # the lazy import behind `choose_k(...).plot()`, which no study calls
            parts = LAZY_EXPORTS.get(name, name).split(".")
            modules = {find_module(".".join(parts[: end + 1])) for end in range(len(parts))}
            pending |= modules - visited - {None}
    return {path for path in visited if len(parse_source(path).body) > 1}


def depends_on(stage, path):
    return any(path.is_relative_to(dependency.fs_path) for dependency in stage.deps)


def test_the_import_scanner_follows_lazy_imports_only_where_used():
    medoids = ROOT / "kmresearch/kmedoids.py"
    assert medoids in collect_sources(ROOT / "notebooks/04_tutorial.ipynb")
    sources = collect_sources(ROOT / "pipeline/studies/aria.py")
    assert ROOT / "kmresearch/distributed/__init__.py" in sources
    assert medoids not in sources


def test_deps_cover_every_imported_module(stages):
    uncovered = {}
    for name, stage in stages.items():
        _, _, module, *notebooks = stage.cmd.split()
        paths = [ROOT / f"notebooks/{notebook}.ipynb" for notebook in notebooks]
        sources = collect_sources(find_module(module), *paths)
        if missing := [str(p.relative_to(ROOT)) for p in sources if not depends_on(stage, p)]:
            uncovered[name] = sorted(missing)
    assert uncovered == {}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("kmresearch/reading/__init__.py", set()),
        ("kmresearch/analysis/__init__.py", set()),
        ("kmresearch/kmedoids.py", {"outliers"}),
        ("kmresearch/selection/__init__.py", {"choosing_k"}),
        ("pipeline/claims/rule.py", set()),
        ("pipeline/readings/aria.py", {"study@aria"}),
    ],
)
def test_an_edit_invalidates_only_related_studies(stages, path, expected):
    studies = {name for name in stages if name.startswith("study@")}
    studies |= {"fetch", "outliers", "leaderboard", "ablation", "choosing_k"}
    assert (ROOT / path).exists()
    assert {name for name in studies if depends_on(stages[name], ROOT / path)} == expected


def test_dvc_never_deletes_records(stages):
    outputs = [output for stage in stages.values() for output in stage.outs]
    records = [output for output in outputs if output.def_path.startswith("data/")]
    assert records and all(output.persist and not output.use_cache for output in records)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_is_executed_and_editable(stages, path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    # nbval passes a cell that was never executed, whatever it prints.
    assert all(cell.execution_count for cell in cells)
    # A warning would contain a path of the machine that executed the notebook.
    assert not [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"]
    # An injected cell would override an edit of the parameters in JupyterLab.
    assert [tag for cell in cells for tag in cell.metadata.get("tags", [])] == ["parameters"]
    assert depends_on(stages["gallery"], ROOT / "figures" / path.stem)


def test_metrics_hold_every_verdict():
    metrics = json.loads((ROOT / "data/results/metrics.json").read_text())
    verdicts = [value for value in metrics.values() if isinstance(value, str)]
    assert len(verdicts) == 29
    assert metrics["count"] == {name: verdicts.count(name) for name in metrics["count"]}
