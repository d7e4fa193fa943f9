"""Display a notebook's figures, tables and computed sentences, and save the first two."""

import json
import os
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from kmresearch.export import escape_markdown, to_latex, to_markdown, write_atomically
from kmresearch.plot import use_style
from kmresearch.plot.text import add_fallback_fonts
from pipeline.project import resolve_path

DEFAULT_OUTPUT_DIRECTORY = "output"


class Report:
    """Writes to <output_directory>/<notebook>/. Captions and sentences are plain text.

    KMRESEARCH_FIGURES replaces the default `output_directory`. The pipeline sets it to figures/.
    """

    def __init__(self, notebook: str, output_directory: str = DEFAULT_OUTPUT_DIRECTORY) -> None:
        use_style()
        if output_directory == DEFAULT_OUTPUT_DIRECTORY:
            output_directory = os.environ.get("KMRESEARCH_FIGURES") or output_directory
        self.directory = resolve_path(output_directory) / notebook
        self.captions: dict[str, str] = {}

    def add_text(self, *sentences: str) -> None:
        display(Markdown(escape_markdown(" ".join(filter(None, sentences)))))

    def add_figure(self, figure: Figure, slug: str, caption: str) -> None:
        """Write <slug>.png and <slug>.pdf, display the figure above its caption, and close it."""
        add_fallback_fonts(figure)
        png = render_figure(figure, "png", 200, {"Software": None})
        write_atomically(self.directory / f"{slug}.png", png)
        pdf = render_figure(figure, "pdf", 200, {"CreationDate": None})
        write_atomically(self.directory / f"{slug}.pdf", pdf)
        preview = Image(render_figure(figure, "png", 100, {"Software": None}))
        display(preview, Markdown(self._store_caption(f"{slug}.png", caption)))
        plt.close(figure)

    def add_table(self, table: pd.DataFrame, slug: str, caption: str) -> None:
        """Write <slug>.csv, .md and .tex, and display the table, without a default index."""
        has_index = any(table.index.names) or table.index.dtype.kind != "i"
        markdown = to_markdown(table)
        csv = table.to_csv(index=has_index, float_format="%.6g", lineterminator="\n")
        write_atomically(self.directory / f"{slug}.csv", csv)
        write_atomically(self.directory / f"{slug}.md", markdown)
        write_atomically(self.directory / f"{slug}.tex", to_latex(table))
        display(Markdown(f"{self._store_caption(f'{slug}.md', caption)}\n\n{markdown}"))

    def write_json(self, slug: str, content: dict[str, Any]) -> None:
        text = json.dumps(content, indent=1, ensure_ascii=False)
        write_atomically(self.directory / f"{slug}.json", text + "\n")

    def _store_caption(self, file_name: str, caption: str) -> str:
        """Store the caption for the gallery, and return it as emphasized Markdown."""
        self.captions[file_name] = escape_markdown(caption)
        self.write_json("captions", self.captions)
        return f"*{self.captions[file_name]}*"


def render_figure(figure: Figure, file_format: str, dpi: int, metadata: dict[str, Any]) -> bytes:
    """`metadata` removes dates and versions, so that a rerun gives identical bytes."""
    buffer = BytesIO()
    figure.savefig(buffer, format=file_format, dpi=dpi, metadata=metadata, bbox_inches="tight")
    return buffer.getvalue()
