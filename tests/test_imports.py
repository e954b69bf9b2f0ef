"""Imports within each package run one way, those inside functions and for type checking included."""

import ast
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

LAYERS = [
    {"errors", "lettering"},
    {
        "checksums",
        "devices",
        "parallel",
        "plugins",
        "rig",
        "spill",
        "layers",
        "fused",
        "checkpoints",
        "tools",
        "timestamps",
    },
    {"records", "settings"},
    {"training"},
    {"learners", "signals", "samples", "recipes", "simulation", "promotion", "operations"},
    {"data", "views", "balance", "monitoring", "experiment"},
    {"tracker"},
    {"lives"},
    {"classifiers", "evaluation", "verdict"},
    {"serving", "report", "collect"},
]


def imports_of(package, root=ROOT):
    """Each module of the package with those that it imports. The top `__init__` may offer anything."""
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (root / package).rglob("*.py")
    }
    del files[package]

    def imported(file):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in files else node.module for name in names)

    def loaded(module):
        """Importing a module first runs the `__init__` of each package around it, unless that has begun already."""
        for name in imported(files[module]):
            packages = accumulate(name.split("."), "{}.{}".format)
            yield from (each for each in packages if each == name or not f"{module}.".startswith(f"{each}."))

    return {module: files.keys() & loaded(module) for module in files}


def test_a_package_imports_only_from_the_layers_below_it():
    imports = imports_of("toolwear_ml")
    height = {package: number for number, layer in enumerate(LAYERS) for package in layer}
    edges = {(module.split(".")[1], other.split(".")[1]) for module, others in imports.items() for other in others}

    assert {module.split(".")[1] for module in imports} <= height.keys()
    assert [(own, other) for own, other in edges if own != other and height[own] <= height[other]] == []


@pytest.mark.parametrize("package", ["toolwear_ml", "toolwear_assets"])
def test_no_modules_import_each_other_in_a_circle(package):
    imports = imports_of(package)

    assert set(TopologicalSorter(imports).static_order()) == imports.keys()


def test_a_circle_through_a_packages_init_is_found(tmp_path):
    sources = {"__init__": "", "a/__init__": "import top.b", "a/leaf": "", "b": "from top.a.leaf import name"}
    (tmp_path / "top/a").mkdir(parents=True)
    for name, source in sources.items():
        (tmp_path / f"top/{name}.py").write_text(source)

    with pytest.raises(CycleError):
        TopologicalSorter(imports_of("top", tmp_path)).prepare()
