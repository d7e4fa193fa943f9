"""The pages of the manual, and their fenced code blocks."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)


def find_code_blocks(page, *languages):
    blocks = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [textwrap.dedent(code) for language, code in blocks if language in languages]
