"""Directories of the repository, and the sections of params.yaml."""

from pathlib import Path
from typing import Any

import yaml


def find_project_root() -> Path:
    """Search upwards from the working directory, so `dvc exp run --temp` writes to its own copy."""
    for directory in (Path.cwd(), *Path.cwd().parents):
        if (directory / "dvc.yaml").exists():
            return directory
    raise FileNotFoundError(
        f"No dvc.yaml in {Path.cwd()} or its parents: run this inside a clone of kmresearch."
    )


def get_results_directory() -> Path:
    return find_project_root() / "data/results"


def resolve_path(path: str | Path) -> Path:
    """Resolve a relative `path` from the project root, in JupyterLab as under papermill."""
    return find_project_root() / Path(str(path)).expanduser()


def load_params(section: str) -> dict[str, Any]:
    """Return one section of params.yaml, or an empty dict if it is absent."""
    text = (find_project_root() / "params.yaml").read_text("utf-8")
    return yaml.safe_load(text).get(section) or {}
