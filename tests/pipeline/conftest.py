from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

from pipeline.notebook import report


@pytest.fixture
def empty_project(tmp_path, monkeypatch):
    """An empty directory that the stages take for the project root."""
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMRESEARCH_FIGURES")
    return tmp_path


@pytest.fixture
def run_notebook(monkeypatch):
    """Execute a notebook's code in this process, and return the Markdown that `Report` displays."""
    displayed = []
    monkeypatch.setattr(report, "display", lambda *items: displayed.extend(items))
    monkeypatch.setattr(report, "render_figure", lambda *arguments: b"\x89PNG\r\n\x1a\n")

    def execute_cells(name, **parameters):
        namespace = {}
        with plt.rc_context():
            for cell in nbformat.read(
                Path(__file__).parents[2] / f"notebooks/{name}.ipynb", 4
            ).cells:
                if cell.cell_type == "code":
                    exec(cell.source, namespace)
                if "parameters" in cell.metadata.get("tags", []):
                    assert parameters.keys() <= namespace.keys()
                    namespace.update(parameters)
        return "\n".join(item.data for item in displayed if isinstance(item.data, str))

    return execute_cells
