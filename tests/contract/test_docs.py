"""The manual's examples run, and its reference is whole."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import click
import pytest

from lorebus.base.home import Home
from lorebus.domain.events import Event
from lorebus.node_api.launch import stop_node
from lorebus_services.cli.app import app
from tests.support.paths import ROOT
from tests.support.repos import LOREBUS

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
VARYING = r"\b[0-9a-f]{8,}\b|\d{4}-\d\d-\d\d"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def on_path(env):
    return env | {"PATH": f"{Path(LOREBUS).parent}{os.pathsep}{os.environ['PATH']}"}


def assert_prints_what_it_shows(page, folder, env):
    """Run a page's commands in one shell. Ids and dates may differ, and … stands for any lines."""
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")))
    script = "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    done = subprocess.run(
        ["sh", "-c", script], cwd=folder, env=on_path(env), input="", capture_output=True, text=True
    )
    for (command, shown), printed in zip(steps, done.stdout.split("\0")[:-1], strict=True):
        shown, printed = (re.sub(VARYING, "#", each) for each in (shown, printed))
        expected = ".*".join(map(re.escape, shown.split("…\n")))
        assert re.fullmatch(expected, printed, re.DOTALL), f"{command}\n{printed}{done.stderr}"


def test_the_readme_shows_real_output(repo):
    assert_prints_what_it_shows("README.md", repo.root, repo.env)


def test_the_tutorial_shows_real_output(tmp_path, nats_program, model_files, judge_files):
    try:
        assert_prints_what_it_shows("docs/tutorial.md", tmp_path, dict(os.environ))
    finally:
        for home in tmp_path.glob("*-home"):
            stop_node(Home(home))


def test_each_python_example_stores_a_valid_memory(repo):
    env = on_path(repo.env)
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
