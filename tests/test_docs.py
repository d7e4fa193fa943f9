"""The manual's Python examples, `km.` names, links and tables are valid."""

import re
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from manual import PAGES, ROOT, find_code_blocks

# Each name is resolved in a forked process, so that no name benefits from an earlier import.
RESOLVE_NAMES_SCRIPT = """
import os, sys
import matplotlib.pyplot, pandas, scipy.stats  # Loaded once, to keep the children fast.
import kmresearch as km

for name in sys.argv[1:]:
    if not os.fork():
        try:
            eval(name)
        except Exception as error:
            print(f"{name}: {error!r}", flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with plt.rc_context():
        for block in find_code_blocks(page, "python"):
            exec(block, namespace)
    assert namespace.keys() > {"__name__", "__builtins__"}


def test_dotted_names_resolve_after_a_bare_import():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = sorted({"km.scaling.scale", *re.findall(r"\bkm(?:\.\w+)+", text)})
    command = [sys.executable, "-c", RESOLVE_NAMES_SCRIPT, *names, "km.undefined"]
    errors = subprocess.check_output(command, text=True).splitlines()
    assert [error for error in errors if not error.startswith("km.undefined:")] == []
    assert len(errors) == 1


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^)#: ]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


@pytest.mark.parametrize(
    ("page", "table"),
    [("search", "06_search/peers")]
    + [
        ("performance", f"05_speed/{name}")
        for name in ("speedups", "limits", "calls", "everything", "notebooks")
    ],
)
def test_tables_match_the_notebook_output(page, table):
    expected = (ROOT / f"figures/{table}.md").read_text("utf-8")
    assert expected in (ROOT / f"docs/{page}.md").read_text("utf-8")
