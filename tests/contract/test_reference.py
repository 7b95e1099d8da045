"""The reference says what the code does."""

import ast
import re

import click
import pytest

from lorebus import Memory, limits
from lorebus.base import settings
from lorebus_services.cli.app import app
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SETTINGS = (ROOT / "docs/settings.md").read_text()
# Not for people to set: the completion protocol, and what `team init` and `doctor` pass on.
INTERNAL = ("LOREBUS_COMPLETE", "LOREBUS_INTERFACE", "LOREBUS_TRIAL")


def test_each_limit_is_listed_with_its_value():
    listed = re.findall(r"\| ([\d,]+) \| `(MAX_\w+)` \|", SETTINGS)
    actual = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert {name: int(value.replace(",", "")) for value, name in listed} == actual


def test_each_variable_and_key_is_listed_and_no_other():
    sources = (path for top in ("shared", "services") for path in (ROOT / top).rglob("*.py"))
    named = r"\bLOREBUS_[A-Z_]*[A-Z]\b"
    used = {name for path in sources for name in re.findall(named, path.read_text())}
    assert set(re.findall(named, SETTINGS)) == used - set(INTERNAL)
    kinds = (settings.Settings, settings.NodeSettings, settings.LlmSettings)
    keys = {key for kind in kinds for key in kind.__struct_encode_fields__}
    assert set(re.findall(r"^\|[^|]+\| `([a-z_]+)` \|", SETTINGS, re.M)) == keys
    assert settings.DEFAULT_MODEL in SETTINGS and settings.DEFAULT_JUDGE in SETTINGS


def test_each_field_of_a_memory_is_described():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in Memory.__struct_fields__ if f"`{name}`" not in page] == []


def unknown_parts(words):
    """Of a command line as the docs show it: commands and options that do not exist."""
    command = app
    while isinstance(command, click.Group) and words and words[0].isalpha():
        name, words = words[0], words[1:]
        if (command := command.get_command(click.Context(command), name)) is None:
            return [name]
    known = {"--help", *(name for each in command.params for name in each.opts)}
    return [word for word in words if re.fullmatch(r"--[a-z-]+", word) and word not in known]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_line_names_real_commands_and_options(page):
    lines = re.findall(
        r"(?:^\$ |^|`)lorebus ([^`|\n#]+)", page.read_text().replace("\\\n", ""), re.M
    )
    shown = (line for line in lines if not line.rstrip().endswith((".", ",")) and "--" in line)
    assert [(line, unknown) for line in shown if (unknown := unknown_parts(line.split()))] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_to_a_section_finds_it(page):
    def sections(target):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(target, name) for target, name in links if name not in sections(target)] == []


RECIPES = [
    "shared/lorebus/domain/events.py",
    "shared/lorebus/checkout/verifier.py",
    "shared/lorebus/features/imports/__init__.py",
    "services/lorebus_services/agents/setup/clients.py",
    "services/lorebus_services/cli/app.py",
]


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md", *RECIPES])
def test_each_source_file_that_a_guide_names_exists(page):
    tops = ("", "shared/lorebus", "services/lorebus_services", "shared/lorebus/features/imports")
    text = (ROOT / page).read_text()
    guide = ast.get_docstring(ast.parse(text)) if page in RECIPES else text
    named = re.findall(r"`([\w./]+\.(?:py|html|jsonl?|md))`", guide)
    missing = {each for each in named if not any((ROOT / top / each).exists() for top in tops)}
    assert missing <= {"AGENTS.md"}
