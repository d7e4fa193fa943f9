"""Font fallback, with generated fonts in place of the installed ones."""

from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.text import Text

from kmresearch import plot

# matplotlib warns when it draws a placeholder for a missing glyph.
pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")

CHINESE, THAI = "年龄", "อายุ"
PLOT_NAMES = [
    "clusters",
    "profiles",
    "silhouettes",
    "sse_distribution",
    "convergence",
    "sse_against_time",
    "heat_map",
    "critical_difference",
]


def write_font(path, characters):
    """Write a TrueType font, named after `path`, that draws each of `characters` as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    names = [".notdef", "triangle"]
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.fixture(name="font_directory", autouse=True)
def replace_system_fonts(tmp_path, monkeypatch):
    """Make `tmp_path` the only system font directory, and absent from matplotlib's font cache."""
    bundled_fonts = [
        entry
        for entry in font_manager.fontManager.ttflist
        if Path(entry.fname).is_relative_to(matplotlib.get_data_path())
    ]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled_fonts)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.iterdir())))
    with plt.rc_context():
        yield tmp_path


def draw_plot(plot_name, names):
    """Draw a plot with the two `names` as its columns, clusters, methods and data sets."""
    labels = names * 2
    table = pd.DataFrame([[0, 1], [5, 4], [1, 0], [4, 6]], columns=names)
    runs = pd.DataFrame(
        [
            (dataset, method, seed, 10 + seed + index, 1 + index, 1, (20, 10 + seed + index))
            for dataset in names
            for index, method in enumerate(names)
            for seed in range(2)
        ],
        columns=["dataset", "method", "seed", "sse", "init_seconds", "lloyd_seconds", "history"],
    )
    arguments = {
        "clusters": (table, labels),
        "profiles": (table, labels),
        "silhouettes": (pd.DataFrame({"cluster": labels, "silhouette": 0.5, "weight": 1}),),
        "heat_map": (runs,),
        "critical_difference": (runs,),
    }.get(plot_name, (runs, names[0]))
    ax = getattr(plot, plot_name)(*arguments)
    ax.figure.canvas.draw()
    return ax


@pytest.mark.parametrize("is_styled", [False, True])
@pytest.mark.parametrize("plot_name", PLOT_NAMES)
def test_each_script_uses_an_installed_font(font_directory, plot_name, is_styled):
    write_font(font_directory / "Chinese.ttf", CHINESE)
    write_font(font_directory / "Thai.ttf", THAI)
    (font_directory / "Corrupt.ttf").write_text("not a font")
    if is_styled:
        plot.use_style()
    ax = draw_plot(plot_name, [CHINESE, f"{THAI} $1 $2"])
    families = {
        tuple(text.get_fontfamily()) for text in ax.findobj(Text) if CHINESE in text.get_text()
    }
    assert families == {("sans-serif", "Thai", "Chinese")}


def test_latin_text_does_not_depend_on_installed_fonts(font_directory):
    expected = np.array(draw_plot("clusters", ["Größe", "âge"]).figure.canvas.buffer_rgba())
    write_font(font_directory / "A Sans.ttf", f"Größeâg{CHINESE}")
    draw_plot("clusters", [CHINESE, "x"])
    actual = draw_plot("clusters", ["Größe", "âge"]).figure.canvas.buffer_rgba()
    assert np.array_equal(actual, expected)


def test_uninstalled_font_is_skipped(font_directory):
    for name in ("Kept", "A Removed"):
        write_font(font_directory / f"{name}.ttf", CHINESE)
        font_manager.fontManager.addfont(font_directory / f"{name}.ttf")
    (font_directory / "A Removed.ttf").unlink()
    assert draw_plot("clusters", [CHINESE, "x"]).xaxis.label.get_fontfamily()[1:] == ["Kept"]


def test_missing_glyph_warning_remains_if_no_font_has_the_glyph():
    with pytest.warns(UserWarning, match="Glyph .* missing"):
        draw_plot("clusters", [CHINESE, "x"])
