"""Imports point only down the layers that docs/design.md lists."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_imports_point_down():
    table = (ROOT / "docs/design.md").read_text("utf-8").split("## A Lloyd iteration")[0]
    layers = re.findall(r"^\| (`.*?) \|", table, re.M)
    depth = {name: i for i, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    upward = []
    for path in sorted((ROOT / "kmresearch").rglob("*.py")):
        own = path.relative_to(ROOT / "kmresearch").parts[0].removesuffix(".py")
        used = re.findall(r"from kmresearch(?:\.| import )(\w+)", path.read_text("utf-8"))
        if own != "__init__":
            upward += [(path.name, name) for name in used if depth[name] < depth[own]]
    assert upward == []
