"""The docs' examples, commands and links, and what they promise of the Python functions."""

import inspect
import re
import shlex

import pytest
from helpers import ROOT
from typer.main import get_command

import neurograph
from neurograph.cli import app

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
}
COMMANDS = get_command(app).commands
FUNCTIONS = {
    name: each
    for name in neurograph.__all__
    if inspect.isfunction(each := getattr(neurograph, name))
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def options(command):
    return {name for each in command.params for name in each.opts if name.startswith("--")}


def arguments(function):
    return set(re.findall(r"^    \**(\w+): ", inspect.getdoc(function), re.MULTILINE))


# The lines for netx start Lava's own processes, so tests/targets/test_lava.py runs them apart.
@pytest.mark.parametrize("page", [e for e in PAGES if blocks(e, "python") and "deploy" not in e])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    exec("\n".join(blocks(page, "python")), {})
    assert "out=" not in "".join(blocks(page, "python")) or any(tmp_path.glob("runs/*/report.json"))


def test_the_commands_and_their_options_exist():
    text = "".join(each for page in PAGES for each in blocks(page, "sh")).replace("\\\n", " ")
    lines = [shlex.split(each, comments=True) for each in re.findall(r"(?m)^neurograph .*", text)]
    assert len(lines) > 20
    for _, name, *words in lines:
        given = {each.strip("[]") for each in words if each.lstrip("[").startswith("--")}
        assert given <= options(COMMANDS[name]), words


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = ((ROOT / page).parent / target) if target else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", e.lower()).replace(" ", "-") for e in titles}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_each_argument(name):
    assert arguments(FUNCTIONS[name]) >= inspect.signature(FUNCTIONS[name]).parameters.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_a_keyword(name):
    function = FUNCTIONS["train" if name == "run" else name]
    known = arguments(function) | {"json", "suggest", "input"}
    if known & {"reading", "options"}:
        known |= set(neurograph.support.keywords.READING)
    assert {each[2:].replace("-", "_") for each in options(COMMANDS[name])} <= known
