"""`lorebus review`, as people and scripts run it."""

import json

import pytest

FILES = {
    "client.py": 'API_VERSION = "2024-05-01"\n',
    "docs/café api.md": "# API\n\nThe current API version is 2024-05-01.\n",
}


@pytest.fixture
def slipped(repo):
    """The client has a new version, and the docs were forgotten."""
    repo.commit(FILES)
    places = ["client.py:1", "docs/café api.md:3"]
    repo.lore.remember("The API version must match in both.", citations=places, sync=True)
    repo.edit("client.py", "2024-05-01", "2025-01-15")
    return repo


def test_people_see_the_forgotten_line_and_fix_it(slipped):
    shown = slipped.run("review", status=1).stdout
    assert "error  docs/café api.md:3  sync-omission" in shown
    assert "  + The current API version is 2025-01-15.\n" in shown
    shown = slipped.run("review", "--fix").stdout
    assert "fixed  docs/café api.md:3" in shown
    assert shown.endswith("Fixed 1 line.\n")


def test_a_patch_comes_from_standard_input_or_a_file(slipped, tmp_path):
    patch = tmp_path / "change.patch"
    patch.write_text(slipped.git("diff") + "\n")
    slipped.git("restore", ".")
    piped = slipped.ask("review", "-", stdin=patch.read_text(), status=1)
    assert piped["findings"][0]["path"] == "docs/café api.md"
    named = slipped.run("review", "--patch", str(patch), "--format", "json", status=1)
    assert json.loads(named.stdout) == piped


def test_a_format_for_tools_is_utf8_and_keeps_the_status(slipped):
    done = slipped.run("review", "--format=markdown", status=1, env={"PYTHONIOENCODING": "ascii"})
    assert "`docs/café api.md:3`" in done.stdout


def test_an_empty_change_is_said_to_be_one(repo):
    assert repo.run("review", "-").stdout == "There are no changes to review.\n"


@pytest.mark.parametrize(("options", "agent"), [((), "review"), (("--agent", "cli"), "cli")])
def test_it_publishes_as_the_reviewer_unless_told_otherwise(slipped, options, agent):
    slipped.edit("docs/café api.md", "2024-05-01", "2025-01-15")
    slipped.run("review", *options)
    (memory,) = slipped.lore.list()
    assert slipped.lore.history(memory.id)[-1].event.agent == agent


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--json", "--format=sarif"), "two formats"),
        (("--patch=absent.patch", "--format=json"), "absent.patch"),
        (("--format=json", "--staged", "HEAD"), "several changes"),
    ],
)
def test_wrong_usage_comes_as_json_too(repo, options, words):
    assert words in json.loads(repo.run("review", *options, status=2).stdout)["error"]
