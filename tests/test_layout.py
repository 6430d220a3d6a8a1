"""Imports follow the flow of the data, and never point back."""

import ast
import tomllib

from helpers import ROOT

ORDER = [
    *("support", "kernels", "door", "data", "tasks", "features", "spikes", "network", "nn"),
    *("importers", "training", "targets", "hardware", "evaluation", "storage", "reports"),
    *("options", "deploying", "predicting", "pipeline", "bringing", "fitting"),
    *("inspecting", "explaining", "experiments", "cli"),
]


def imported(path):
    """The parts of the package that a module imports anywhere, even inside a function."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for root, *inner in ((prefix + each.name).split(".") for each in node.names):
                yield from (part for part in inner[:1] if root == "neurograph" and part in ORDER)


def test_no_module_imports_a_later_part():
    package, found = ROOT / "neurograph", set()
    for path in package.rglob("*.py"):
        if not (own := path.relative_to(package).parts[0].removesuffix(".py")).startswith("__"):
            found |= {(own, other) for other in imported(path)}
    assert ("pipeline", "data") in found
    assert {pair for pair in found if ORDER.index(pair[0]) < ORDER.index(pair[1])} == set()


def test_the_lowest_versions_allowed_are_those_that_the_tests_run_with():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    for each in *project["dependencies"], *project["optional-dependencies"]["cluster"]:
        assert each.replace(">=", "==").split(",")[0] in pins
