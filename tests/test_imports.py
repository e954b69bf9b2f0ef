"""Imports within each package run one way, those inside functions and for type checking included."""

import ast
from graphlib import TopologicalSorter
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
        "bfloat",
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


def imports_of(package):
    """Each module of the package with those that it imports. The top `__init__` may offer anything."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / package).rglob("*.py")
    }
    del files[package]

    def imported(file):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in files else node.module for name in names)

    return {module: files.keys() & imported(file) for module, file in files.items()}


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
