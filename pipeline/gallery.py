"""Write figures/README.md: every figure and table with its caption, by notebook."""

import json
from pathlib import Path

from kmresearch.export import write_atomically
from pipeline.project import find_project_root

INTRODUCTION = """\
# Figures and tables

`./run dvc repro` writes this page and all that it shows. Each figure is saved as PNG and PDF, and
each table as CSV, Markdown and LaTeX (which needs the booktabs package).
"""


def format_gallery(directory: Path) -> str:
    notebooks = sorted(path.parent for path in directory.glob("*/captions.json"))
    contents = ", ".join(f"[{notebook.name}](#{notebook.name})" for notebook in notebooks)
    parts = [INTRODUCTION, contents + "\n"]
    for notebook in notebooks:
        parts.append(f"## {notebook.name}\n\n[Notebook](../notebooks/{notebook.name}.ipynb)\n")
        captions = json.loads((notebook / "captions.json").read_text("utf-8"))
        parts += [format_entry(notebook / name, caption) for name, caption in captions.items()]
    return "\n".join(parts)


def format_entry(path: Path, caption: str) -> str:
    stem = f"{path.parent.name}/{path.stem}"
    if path.suffix == ".png":
        return f"![{path.stem}]({stem}.png)\n\n{caption} [PDF]({stem}.pdf)\n"
    return f"{caption} [CSV]({stem}.csv), [LaTeX]({stem}.tex)\n\n{path.read_text('utf-8')}"


if __name__ == "__main__":
    figures_directory = find_project_root() / "figures"
    write_atomically(figures_directory / "README.md", format_gallery(figures_directory))
