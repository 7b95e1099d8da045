"""The manual's examples run, and its reference is whole."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import click
import pytest

from lorebus.domain.events import Event
from lorebus_services.cli.app import app
from tests.support.paths import ROOT
from tests.support.repos import FACT, LOREBUS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_commands_run(repo):
    commands = re.findall(r"^\$ lorebus (.*)", blocks("README.md", "console")[0], re.MULTILINE)
    assert FACT in "".join(repo.run(*shlex.split(command)).stdout for command in commands)


def test_each_python_example_stores_a_valid_memory(repo):
    env = repo.env | {"PATH": f"{Path(LOREBUS).parent}{os.pathsep}{os.environ['PATH']}"}
    examples = blocks("docs/programs.md", "python")
    for example in examples:
        subprocess.run([sys.executable, "-c", example], cwd=repo.root, env=env, check=True)
    assert repo.verdicts() == ["valid"] * len(examples)


def test_every_command_and_event_is_in_the_reference():
    commands, events = ((ROOT / f"docs/{n}.md").read_text() for n in ("commands", "events"))
    assert [n for n in app.list_commands(click.Context(app)) if f"| `{n}" not in commands] == []
    tags = [each.__struct_config__.tag for each in get_args(Event)]
    assert [tag for tag in tags if f"| `{tag}`" not in events] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []
