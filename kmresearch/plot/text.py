"""Draw users' text literally, and with glyphs for every script that an installed font covers."""

import contextlib

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def escape_text(text: object) -> str:
    """Escape `text` so that matplotlib does not parse `$...$` as mathtext."""
    return str(text).replace("$", r"\$")


def add_fallback_fonts[T: Artist](artist: T) -> T:
    """Append fallback fonts to each text in `artist` whose font lacks glyphs; return `artist`.

    Other texts and rcParams are unchanged, so a figure with only Latin text does not depend on
    the installed fonts. Every plot function calls this; call it again after adding text.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot(xlabel="Größe", ylabel="年龄")
    >>> add_fallback_fonts(ax).xaxis.label.get_fontfamily()
    ['sans-serif']
    """
    missing_by_text = {
        text: characters
        for text in artist.findobj(Text)
        if (characters := _find_missing_glyphs(text))
    }
    if not missing_by_text:
        return artist
    # One selection for all texts gives each script the same font throughout `artist`.
    families = _select_families(set().union(*missing_by_text.values()))
    for text in missing_by_text:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return artist


def _find_missing_glyphs(text: Text) -> set[str]:
    """Return the characters of `text` that its primary font lacks."""
    if text.get_text().isascii():
        return set()
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    characters = set(text.get_text()) - {"\n"}
    return characters - _find_covered_characters(font, characters)


def _find_covered_characters(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def _select_families(characters: set[str]) -> list[str]:
    """Return a greedy set cover of `characters` by installed font families."""
    _register_new_fonts()
    remaining, coverage = set(characters), {}
    for entry in sorted(fontManager.ttflist, key=_get_preference_key):
        # The Last Resort font maps every character to a placeholder box.
        if entry.name not in coverage and "lastresort" not in entry.name.lower().replace(" ", ""):
            with contextlib.suppress(OSError):  # The font was uninstalled.
                font = FT2Font(entry.fname, face_index=entry.index)
                coverage[entry.name] = _find_covered_characters(font, remaining)
    families = []
    while remaining & set().union(*coverage.values()):
        families.append(max(coverage, key=lambda name: len(coverage[name] & remaining)))
        remaining -= coverage[families[-1]]
    return families


def _get_preference_key(entry: FontEntry) -> tuple:
    """Sort upright, regular, sans-serif fonts first, and the rest deterministically."""
    is_regular, is_sans = entry.weight in (400, "normal"), "Sans" in entry.name
    return entry.style != "normal", not is_regular, not is_sans, entry.name, entry.fname


def _register_new_fonts() -> None:
    """Register fonts installed after matplotlib wrote its font cache, which it never refreshes."""
    known_paths = {entry.fname for entry in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known_paths):
        # matplotlib rejects corrupt and bitmap-only fonts.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
