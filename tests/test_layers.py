import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import larm

LAYERS = [
    {"errors"},
    {"arrays", "files", "tasks"},
    {"labels", "native"},
    {"settings", "text", "tables"},
    {"outside"},
    {"engine"},
    {"readers"},
    {"model", "report"},
    {"training"},
    {"auditing", "corpus"},
    {"evaluation", "cascade"},
    {"server", "spark", "fasttext", "papers"},
    {"cli"},
]


ROOT = Path(larm.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path.parent != ROOT or path.name[0] != "_"
}


def imports(module):
    """The package's modules that it imports anywhere: also in functions, or only for types."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            for member in (f"{node.module}.{alias.name}" for alias in node.names):
                names.add(member if member.removeprefix("larm.") in MODULES else node.module)
    return {name[5:] for name in names if name.startswith("larm.")} & set(MODULES)


def holding(pattern):
    return {m for m, path in MODULES.items() if re.search(pattern, path.read_text("utf-8"))}


def test_imports_point_down_the_layers():
    height = {package: at for at, layer in enumerate(LAYERS) for package in layer}
    edges = {(m.split(".")[0], i.split(".")[0]) for m in MODULES for i in imports(m)}
    assert ("model", "engine") in edges
    assert {(a, b) for a, b in edges if a != b and height[b] >= height[a]} == set()


def test_no_imports_go_round_in_a_circle():
    order = list(TopologicalSorter({m: imports(m) for m in MODULES}).static_order())
    assert order.index("model.stream") < order.index("model.model")


def test_only_native_knows_numba():
    users = holding(r"(?m)^\s*(from|import) (numba|llvmlite)")
    assert {module.split(".")[0] for module in users} == {"native"}
