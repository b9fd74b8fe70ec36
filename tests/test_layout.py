"""The source's imports, wherever in a file they stand."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.helpers import REPOSITORY, python

LAYERS = ["experiments", "callbacks", "lightning_modules", "d2_configs", "datamodules"]


@pytest.fixture(scope="module")
def imports():
    """For each of our modules, those of ours that it names."""
    files = {
        ".".join(file.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): file
        for layer in LAYERS
        for file in (REPOSITORY / layer).rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        named = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                named |= {member if member in files else node.module for member in members}
        graph[module] = named & set(files)
    assert "datamodules.errors" in graph["lightning_modules.bundle"]
    return graph


def test_there_is_no_import_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_imports_run_down_the_layout(imports):
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    pairs = [(module, other) for module, others in imports.items() for other in others]
    assert [(module, other) for module, other in pairs if layer(other) < layer(module)] == []


def test_only_commands_import_commands(imports):
    files = (REPOSITORY / "experiments").glob("*.py")
    commands = {f"experiments.{file.stem}" for file in files if "if __name__" in file.read_text()}
    assert "experiments.run" in commands
    assert [m for m, others in imports.items() if others & commands and m not in commands] == []


def test_loading_a_model_starts_without_torch(tmp_path):
    code = "import sys, lightning_modules.bundle; print('torch' in sys.modules)"
    assert python("-c", code, cwd=tmp_path).stdout.strip() == "False"
