"""What each release stored opens, whole, in this one."""

import json
import os
import subprocess
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from tests.formats.save import TEAM_NAME, shop
from tests.support.repos import FACT
from tests.support.teams import free_port

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def then(release, tmp_path, own_home):
    """A checkout like the saved one, and a `Lore` whose clock stands at the time of saving."""
    expected = json.loads((release / "expected.json").read_text())
    repo = shop(tmp_path, own_home)
    yield (
        repo,
        repo.open(clock=lambda: datetime.fromisoformat(expected["at"])),
        expected["memories"],
    )
    repo.close()


def assert_whole(memories, expected):
    """Fields may have been added."""
    shown = json.loads(msgspec.json.encode(memories))
    assert [{name: m[name] for name in e} for m, e in zip(shown, expected, strict=True)] == expected


def test_a_saved_home_opens(release, then, tmp_path):
    repo, lore, expected = then
    subprocess.run(["tar", "-xJf", release / "home.tar.xz", "-C", tmp_path], check=True)
    for each in repo.home.working.rglob("*"):
        os.utime(each)  # Working memory expires by its files' times.
    for each in repo.home.team.glob("*/membership.json"):  # Not to whoever has that port now.
        saved = json.loads(each.read_text())
        saved["address"]["url"] = f"nats://127.0.0.1:{free_port()}"
        each.write_text(json.dumps(saved))

    assert_whole(lore.list(all=True), expected)
    lore.replay()
    assert_whole(lore.list(all=True), expected)
    found = lore.recall("cart items").memories[0]
    assert (found.fact, found.verdict) == (FACT, "valid")
    assert repo.lore.working.load_task("release").findings[0].text == "The tests pass."
    assert [each.label for each in repo.lore.working.outputs()] == ["build"]
    queued = repo.open(repo=TEAM_NAME).list(scope="repo")
    assert [(each.fact, each.queued) for each in queued] == [
        ("Written while the bus was away.", True)
    ]


def test_a_saved_backup_and_export_open(release, then):
    repo, lore, expected = then
    lore.restore(release / "backup.jsonl")
    assert_whole(lore.list(all=True), [each for each in expected if each["scope"] == "repo"])
    other = repo.open(repo="acme/imported")
    list(other.import_files([release / "export.jsonl"]))
    live = {
        each["fact"] for each in expected if (each["status"], each["scope"]) == ("active", "repo")
    }
    assert {each.fact for each in other.list()} == live
