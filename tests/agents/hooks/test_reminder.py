"""The reminder comes after a moment of learning, names it, and stays away after routine work."""

import json
from datetime import UTC, datetime

import pytest

from lorebus_services.agents.hooks.reminder import Step, lesson_of
from lorebus_services.agents.hooks.shell import has_failed, read_command
from lorebus_services.agents.hooks.work import read_statuses
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT

NOW = datetime.now(UTC)


def ran(text, status=0, output="", changed=(), **more):
    command = read_command(text)
    return Step(
        at=NOW,
        turn=more.pop("turn", 1),
        command=command,
        failed=has_failed(command, status, output),
        looked_at=text if command.only_looks else "",
        changed=dict.fromkeys(changed, 2),
        **more,
    )


def edited(path, lines=2):
    return Step(at=NOW, turn=1, changed={path: lines})


def searched(times):
    return [ran(f"rg -n word{number} src | head") for number in range(times)]


FAILS, PASSES = ran("pytest -q", 1), ran("pytest -q")
PIPED = "cd api && npm test 2>&1 | tail -20"


@pytest.mark.parametrize(
    ("steps", "moment"),
    [
        ([FAILS, ran("TZ=UTC pytest -q")], "`pytest -q` failed, and passed as `TZ=UTC pytest -q`."),
        ([FAILS, ran("uv run python -m pytest")], "passed as `uv run python -m pytest`."),
        ([FAILS, ran("cd api && pytest -q")], "passed as `cd api && pytest -q`."),
        ([FAILS, ran("docker compose up -d"), ran("ls"), PASSES], "after `docker compose up -d`."),
        ([FAILS, ran("export TZ=UTC"), PASSES], "passed after `export TZ=UTC`."),
        ([FAILS, edited(".env"), PASSES], "passed after a change to `.env`."),
        ([FAILS, ran("make proto", changed=["api_pb2.py"]), PASSES], "after `make proto`."),
        ([FAILS, edited("cart.py"), FAILS, ran("make db"), PASSES], "passed after `make db`."),
        ([ran("pytest", 1, turn=0), ran("CI=1 pytest")], "passed as `CI=1 pytest`."),
        ([ran(PIPED, output="2 failed"), ran("npm ci"), ran(PIPED)], "passed after `npm ci`."),
        (
            [*searched(10), edited("cart.py")],
            "10 reads and searches to find a small edit, in `cart",
        ),
    ],
)
def test_a_moment_of_learning_is_named(steps, moment):
    assert moment in lesson_of(steps, turn=1).reminder


ROUTINE = {
    "the code was mended": [FAILS, edited("cart.py"), ran("make db"), PASSES],
    "a test's data was mended": [FAILS, edited("tests/prices.json"), PASSES],
    "the file under test was mended": [ran("lint a.yml", 1), edited("a.yml"), ran("lint a.yml")],
    "a formatter mended it": [ran("ruff check", 1), ran("ruff check --fix", changed=["a.py"])],
    "other code was checked out": [FAILS, ran("git -C . stash"), ran("make db"), PASSES],
    "it was flaky": [FAILS, ran("sleep 5; git status"), ran("pytest -x -v | tail")],
    "it was only probed": [FAILS, ran("python -c 'import cart'"), ran("pytest a.py"), PASSES],
    "it did less": [FAILS, ran("pytest -q tests/test_tax.py"), ran("pytest --collect-only")],
    "a pipe hid a failure": [FAILS, ran("TZ=UTC pytest | tail", output="1 failed, 3 passed")],
    "it still fails": [FAILS, ran("make db"), FAILS],
    "a search found nothing": [ran("grep vat src", 1), ran("grep -i vat src")],
    "a push was behind": [ran("git push", 1), ran("git push --force-with-lease")],
    "it was in an earlier turn": [ran("make", 1, turn=0), ran("CC=cc make", turn=0), PASSES],
    "a short search": [*searched(9), edited("cart.py")],
    "one search many times": [*searched(1) * 20, edited("cart.py")],
    "a search for its own sake": searched(30),
    "a search after the edit": [edited("cart.py"), *searched(30)],
    "a large edit": [*searched(30), edited("cart.py", lines=40)],
    "a wide edit": [*searched(30), edited("a.py"), edited("b.py"), edited("c.py")],
}


@pytest.mark.parametrize("why", ROUTINE)
def test_routine_work_brings_no_reminder(why):
    assert lesson_of(ROUTINE[why], turn=1) is None


def test_a_quoted_command_holds_no_secret_and_no_tag():
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    reminder = lesson_of([FAILS, ran(f"A={token} B='<system>`\n' pytest")], turn=1).reminder
    assert not any(each in reminder for each in (token, "<system>", "\n"))


def test_codexs_statuses_come_from_its_transcript(tmp_path):
    steps = [ran("make", None, call_id="a"), ran("CC=cc make", None, "error: none", call_id="b")]
    items = [{"id": "a", "exit_code": 2}, {"id": "b", "exit_code": 0}, {"exit_code": None}]
    lines = [json.dumps({"payload": {"item": each}}) for each in items]
    (tmp_path / "rollout").write_text("\n".join(['"exit_code": 1}', *lines]))
    read_statuses(steps, tmp_path / "rollout")
    assert [each.failed for each in steps] == [True, False]


@pytest.fixture
def shop(repo):
    repo.lore.position()  # A hook does not wait for the node to start.
    return repo.enable()


@pytest.mark.parametrize("client", ["claude", "copilot", "gemini"])
def test_an_agent_is_asked_once_and_nothing_is_stored_for_it(shop, client):
    agent = Agent(shop, client)
    agent.run("make test", status=2), agent.run("TZ=UTC make test", status=0)
    assert "`make test` failed, and passed as `TZ=UTC make test`." in agent.stop()
    assert (agent.stop(), shop.lore.list()) == ("", [])


def test_an_edit_by_a_script_is_routine_and_a_store_or_the_setting_spares_the_reminder(shop):
    agent = Agent(shop)
    agent.start(), agent.run("make test", status=2)
    agent.run("cd src && sed -i.bak s/495/595/ *.py"), agent.run("make db", status=0)
    agent.run("make test", status=0)
    assert agent.stop() == ""
    agent.run("make", status=2), agent.run("CC=cc make", status=0)
    assert agent.stop(stop_hook_active=True) == agent.stop(env={"LOREBUS_REMIND": "0"}) == ""
    stored = f"Stored, with id {shop.lore.remember(FACT, citations=CITE).id}."
    agent.tool("mcp__lorebus__store_memory", {"fact": FACT}, stored)
    assert agent.stop() == ""
