"""The folders say what depends on what, and a name has one meaning."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
LEVELS = [
    "errors",
    "settings runtime",
    "core data",
    "training vision",
    "stages",
    "answers",
    "agents",
    "experiment",
    "report bench",
    "cli",
]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]): ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "gw_jax").rglob("*.py")
    if path.parent.name != "gw_jax" or path.stem == "errors"
}


def imports(tree):
    """Each dotted name that is imported, within functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(tree):
    """The modules of the package that those names are in."""
    for name in imports(tree):
        if name.startswith("gw_jax") and name != "gw_jax.__version__":
            inner = name.removeprefix("gw_jax.")
            parent = inner.rpartition(".")[0]
            yield next(each for each in (inner, parent, f"{parent}.__init__") if each in TREES)


def test_a_folder_imports_only_from_the_levels_below_it():
    level = {folder: n for n, folders in enumerate(LEVELS) for folder in folders.split()}
    for module, tree in TREES.items():
        folder = module.partition(".")[0]
        for other in {name.partition(".")[0] for name in own_imports(tree)} - {folder}:
            assert level[other] < level[folder], f"{module} imports {other}"


def test_no_module_imports_itself_through_others():
    graph = {module: set(own_imports(tree)) for module, tree in TREES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(TREES)


def test_the_core_touches_no_file():
    used = {
        name for m, tree in TREES.items() if m.startswith("core.") for name in own_imports(tree)
    }
    outside = {name for name in used if not name.startswith("core.")}
    assert outside == {
        "errors",
        *(f"runtime.{m}" for m in ("devices", "parallel", "rows", "tuning")),
    }


def test_no_two_public_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_nothing_is_mocked_in_the_package():
    assert not [m for m, tree in TREES.items() if any("unittest" in n for n in imports(tree))]
