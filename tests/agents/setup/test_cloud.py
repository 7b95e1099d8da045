"""A cloud agent's machine: what `init` prints for it, and what its setup then does."""

import json

import pytest

from lorebus.base.home import Home
from lorebus.node_api.launch import node_of, stop_node
from lorebus.node_api.questions.search import KEYWORD_ONLY
from lorebus_services.agents.setup.cloud import SET_UP, UNKNOWN_SOURCE, recipes, source_in
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT, Repo

COMMIT = "ab" * 20


def record(url, commit=COMMIT):
    return json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}})


@pytest.mark.parametrize(
    ("given", "source"),
    [
        (record("https://example.com/a/lorebus"), f"git+https://example.com/a/lorebus@{COMMIT}"),
        (record("https://me:secret@example.com/a?t=secret"), f"git+https://example.com/a@{COMMIT}"),
        (record("https://example.com/$(id)"), f"'git+https://example.com/$(id)@{COMMIT}'"),
        (record("file:///home/me/lorebus"), UNKNOWN_SOURCE),
        (record("https://example.com/a", commit="; id"), UNKNOWN_SOURCE),
        ('{"url": "https://example.com/lorebus.whl", "archive_info": {}}', UNKNOWN_SOURCE),
        ("", UNKNOWN_SOURCE),
    ],
)
def test_a_recipe_installs_from_where_this_one_came_and_never_from_an_index(given, source):
    assert source_in(given) == source


def test_each_client_with_a_cloud_agent_has_a_recipe_that_ends_in_the_setup():
    found = recipes(["gemini", "vscode", "codex", "claude"], "SOURCE", "v2.15.1")
    assert list(found) == ["claude", "codex", "copilot"]
    for recipe in found.values():
        lines = "\n".join(line for step in recipe.steps for line in step.paste)
        assert lines.index("install SOURCE") < lines.index(SET_UP)


def test_one_setup_serves_a_later_shallow_clone_with_no_model_and_no_node(
    repo, tmp_path, monkeypatch
):
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.share(), repo.commit()
    home = Home(tmp_path / "cloud-home")
    monkeypatch.setenv("LOREBUS_MODEL", "acme/absent")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    outside = Repo(tmp_path, home)
    try:
        assert "Add --yes" in outside.run("init", "--cloud", status=1).stderr
        (warning,) = outside.ask("init", "--cloud", "--yes")["warnings"]
        assert warning.startswith(KEYWORD_ONLY)
        assert not node_of(home).is_running()

        outside.git("clone", "--depth=1", repo.root.as_uri(), "task")
        task = Repo(tmp_path / "task", home)
        for said in (Agent(task, "copilot").start(), task.run("briefing").stdout):
            assert FACT in said
            assert KEYWORD_ONLY in said
        assert task.git("status", "--short") == ""

        outside.run("init", "--cloud", "--remove")
        assert Agent(task).start() == ""
    finally:
        stop_node(home)
