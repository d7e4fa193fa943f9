"""Execute notebooks/<name>.ipynb in place with its section of params.yaml, and write figures/.

Usage: python -m pipeline.notebook.execute <name>
"""

import ast
import os
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbval.plugin import coalesce_streams
from papermill.translators import PythonTranslator

from kmresearch.export import write_atomically
from pipeline.project import find_project_root, load_params


def set_parameters(notebook: nbformat.NotebookNode, parameters: dict[str, Any]) -> None:
    """Replace values in the `parameters` cell.

    Papermill would inject a second cell, which would override later edits of the first.
    """
    cell = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    values = {
        ast.unparse(statement.targets[0]): statement.value
        for statement in ast.parse(cell.source).body
        if isinstance(statement, ast.Assign)
    }
    if unknown := sorted(parameters.keys() - values.keys()):
        raise SystemExit(f"The notebook has no parameter {unknown}; it takes {sorted(values)}.")
    lines = cell.source.encode().split(b"\n")  # AST columns are byte offsets
    for name, node in reversed(values.items()):
        if name in parameters and parameters[name] != ast.literal_eval(node):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            prefix, suffix = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            literal = PythonTranslator.translate(parameters[name]).encode()
            lines[first : last + 1] = [prefix + literal + suffix]
    cell.source = b"\n".join(lines).decode()


def execute_notebook(path: Path, parameters: dict[str, Any]) -> None:
    """Execute the notebook, and rewrite it only if every cell succeeded."""
    notebook = nbformat.read(path, 4)
    set_parameters(notebook, parameters)
    notebook = papermill.execute_notebook(
        notebook,
        None,
        kernel_name="python3",
        language="python",
        cwd=path.parent,
        progress_bar=False,
        extra_arguments=["--log-level=ERROR"],
    )
    normalize_notebook(notebook)
    write_atomically(path, nbformat.writes(notebook) + "\n")


def normalize_notebook(notebook: nbformat.NotebookNode) -> None:
    """Remove the timestamps, versions and random ids that would differ between runs."""
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": kernelspec, "language_info": {"name": "python"}}
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        if cell.cell_type == "code":
            cell.outputs = coalesce_streams(cell.outputs)


if __name__ == "__main__":
    name, root = Path(sys.argv[1]).stem, find_project_root()
    os.environ["PYTHONPATH"] = str(root)  # the kernel must import this copy of the code
    os.environ["KMRESEARCH_QUIET"] = "1"  # progress bars would differ between runs
    os.environ["KMRESEARCH_FIGURES"] = str(root / "figures")
    execute_notebook(root / "notebooks" / f"{name}.ipynb", load_params(f"notebook_{name}"))
