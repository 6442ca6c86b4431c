"""Rules for the project as a whole."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import owa_lib

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["_runtime", "_models", "_tables", "_wrapping", "shapes"],
    ["_validation"],
    ["_scaling", "_encoding", "_folds", "_groups", "aggregation"],
    ["_compare"],
    ["_metrics"],
    ["_scoring"],
    ["rarity", "minmax", "datasets"],
    ["diagnostics"],
    ["plot"],
    ["notebook"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def test_imports_point_one_way():
    edges = set()
    for path in ROOT.glob("owa_lib/**/*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and parts[1] != "__init__":
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                targets = [f"{module}.{alias.name}".split(".") for alias in node.names]
                edges |= {(parts[1], t[1]) for t in targets if t[0] == "owa_lib"}
    assert ("rarity", "aggregation") in edges
    assert [(a, b) for a, b in edges if a != b and LEVEL[a] <= LEVEL[b]] == []


def test_every_public_name_has_an_example_and_a_place_in_the_reference():
    reference = (ROOT / "book/reference/api.md").read_text("utf-8")
    for name in set(owa_lib.__all__) - {"datasets", "plot", "worst_group_auc_scorer"}:
        assert ">>>" in getattr(owa_lib, name).__doc__, name
        assert f":: owa_lib.{name}\n" in reference, name


def test_the_readme_s_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    names = {}
    for example in examples:
        exec(example, names)
    assert names["search"].improved_ and names["ranker"].improved_
