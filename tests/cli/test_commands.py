import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import closing

import click
import pytest
from click.testing import CliRunner

from lorebus import __version__
from lorebus.domain.ids import TRIAL_REPO
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.status import ListRepositories
from lorebus_services.cli.app import app
from tests.support.repos import CITE, FACT, LOREBUS

COMMANDS = app.list_commands(click.Context(app))
CONTRACT = """id revision subject fact reason citations notes paths tags scope kind sync pinned
author created_at expires_at conflicts status"""


def test_a_memory_goes_through_its_life_with_the_agreed_json(repo):
    cite = f'{CITE}, User input: "keep carts small"'
    stored = repo.ask("remember", FACT, "--cite", cite, "--subject", "cart", "--tag", "limits")
    memory_id = stored["id"]
    assert stored == {
        "outcome": "created",
        "id": memory_id,
        "queued": False,
        "similar": [],
        "error": None,
        "warning": None,
        "file": "",
        "matching_lines": None,
    }
    (memory,) = repo.ask("recall", "cart")["memories"]
    assert set(memory) >= {*CONTRACT.split(), "verdict"}
    assert memory["citations"][0].items() >= {"path": "src/cart.py", "start": 3, "end": 3}.items()
    assert (memory["notes"], memory["created_at"][-1]) == (['User input: "keep carts small"'], "Z")
    assert "verdict" not in repo.ask("list")["memories"][0]

    repo.edit("src/cart.py", "= 50", "= 80")
    assert repo.ask("check", status=1)["memories"][0]["verdict"] == "stale"
    for outcome, args in {
        "corrected": ("correct", memory_id[:4], "A cart holds 80 items."),
        "confirmed": ("confirm", memory_id[:8]),
        "forgotten": ("forget", memory_id),
    }.items():
        assert repo.ask(*args) == {"outcome": outcome, "id": memory_id}
    events = repo.ask("history", memory_id)["events"]
    assert [event["type"].removeprefix("memory-") for event in events] == [
        *("created", "verified", "corrected", "verified", "forgotten")
    ]
    assert {(e["agent"], e["branch"], e["schema"]) for e in events} == {("cli", "main", 1)}
    assert repo.ask("replay")["events"] == 5


def test_as_of_takes_any_offset_and_the_future(repo):
    repo.lore.remember(FACT)
    listed = repo.ask("list", "--all", "--as-of", "2999-05-04T20:00:00-07:00")
    assert [memory["status"] for memory in listed["memories"]] == ["expired"]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (("remember", " "), 1, "The fact is empty"),
        (("confirm", "zzzz"), 1, "No memory"),
        (("remember",), 2, "Missing argument"),
        (("recall", "--limit", "0"), 2, "--limit"),
        (("list", "--as-of", "soon"), 2, "2027-01-31"),
        (("remembr",), 2, "No such command 'remembr'. Did you mean 'remember'?"),
    ],
)
def test_a_failure_is_one_message_or_one_object(repo, args, status, words):
    assert words in repo.ask(*args, status=status)["error"]
    done = repo.run(*args, status=status)
    assert (done.stdout, done.stderr.count("Error:"), words in done.stderr) == ("", 1, True)


@pytest.fixture
def in_process(repo, monkeypatch):
    """Runs a command without the cost of a process, and returns all that it printed."""
    monkeypatch.chdir(repo.root)
    return lambda *args: CliRunner(env=repo.env).invoke(app, args, catch_exceptions=False).output


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("search", "cart"), "Did you mean 'recall'?"),
        (("team", "jion"), "Did you mean 'join'?"),
        (("help",), "The task at hand:"),
        (("help", "team", "join"), "lorebus team join invitation.txt"),
    ],
)
def test_a_newcomers_guess_leads_on(args, words):
    assert words in CliRunner().invoke(app, args).output


def test_an_unquoted_fact_is_explained(repo):
    assert "in quotes" in repo.run("remember", "Prices", "are", "cents", status=2).stderr


def test_one_memory_is_shown_by_its_id_with_its_verdict(repo, in_process):
    memory_id = repo.lore.remember(FACT, citations=CITE).id[:8]
    assert f"lorebus show {memory_id}" in in_process("recall", memory_id)
    repo.edit("src/cart.py", "= 50", "= 80")
    assert "+ MAX_ITEMS = 80" in in_process("show", memory_id)


def test_a_list_names_the_first_places_of_a_rule_and_show_has_all(repo, in_process):
    files = {f"part{n}.py": 'VERSION = "2.4"\n' for n in range(8)}
    repo.commit(files)
    cited = [f"{path}:1" for path in files]
    memory_id = repo.lore.remember("VERSION must match.", citations=cited, sync=True).id[:8]
    listed = in_process("recall", "VERSION")
    assert f"and 2 more places: lorebus show {memory_id}" in listed and "part7" not in listed
    assert "part7.py:1" in in_process("show", memory_id)


def test_a_rule_whose_places_disagree_is_offered_no_command_that_would_be_refused(repo, in_process):
    repo.commit({"a.py": 'VERSION = "2.4"\n', "b.py": 'VERSION = "2.4"\n'})
    repo.lore.remember("VERSION must match.", citations="a.py:1, b.py:1", sync=True)
    repo.edit("a.py", "2.4", "2.5")
    report = in_process("check")
    (memory,) = repo.lore.check()
    assert memory.review.advice in report
    for command in (memory.review.confirm, memory.review.correct):
        assert command.endswith(" --cite PATH:LINES")
    for command in (memory.review.confirm, memory.review.forget):
        assert command.replace(memory.id, memory.id[:8]) in report
    assert 'b.py:1\n    | VERSION = "2.4"' in report


def test_a_client_is_found_in_the_log_by_the_name_that_init_knows_it_by(repo, in_process):
    repo.open(agent="codex-mcp-client").remember(FACT)
    assert FACT in in_process("log", "--agent", "codex")
    assert "would undo 1 write" in in_process("undo", "--agent", "codex", "--since", "2h")
    assert in_process("log", "--agent", "claude") == "No message matches.\n"


def test_a_time_makes_an_episode(repo, in_process):
    in_process("remember", "The build broke.", "--at", "yesterday")
    assert [memory.kind for memory in repo.lore.list()] == ["episodic"]


def test_status_says_whether_agents_are_served(repo, in_process):
    assert "lorebus init" in in_process("status")
    repo.enable()
    assert "lorebus init" not in in_process("status")


def test_a_sentence_may_start_with_a_dash(repo):
    repo.ask("remember", "--force is never passed to git push.")
    assert len(repo.ask("recall", "--force and push")["memories"]) == 1


def test_accents_work_in_an_ascii_locale(repo):
    repo.commit({"größe.py": "SIZE_LIMIT = 3\n"})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    repo.ask("remember", "Größe: SIZE_LIMIT is 3.", "--cite", "größe.py:1", env=ascii_only)
    assert repo.facts() == ["Größe: SIZE_LIMIT is 3."]


def test_outside_a_repository_a_command_cannot_run(repo):
    assert "git init" in repo.at(repo.root.parent).ask("recall", status=3)["error"]


def test_text_stays_text_on_a_terminal(repo):
    repo.lore.remember("Clear \x1b[2J the \u202escreen [red]now", subject="a\rb\x9b")
    shown = repo.run("list", env={"FORCE_COLOR": "1"}).stdout
    assert r"Clear \x1b[2J the \u202escreen [red]now" in shown
    assert "\x1b[33m" in shown
    assert click.unstyle(shown).replace("\n", "").isprintable()


def test_a_stale_memory_is_shown_with_its_lines_and_a_call_that_works(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.edit("src/cart.py", "MAX_ITEMS = 50", "MAX_ITEMS = int(50)")
    report = repo.run("check", status=1).stdout
    assert "- MAX_ITEMS = 50\n    + MAX_ITEMS = int(50)" in report
    repo.run(*re.search(r"lorebus (confirm \w+)", report)[1].split())
    assert repo.run("check").stdout == "Checked 1 memory: 1 valid.\n"


def test_watch_prints_an_event_a_line_as_it_happens(repo):
    repo.lore.remember("Before.")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LOREBUS, "watch"], cwd=repo.root, env=repo.env, **pipes) as watcher:
        try:
            assert b"after position 1" in watcher.stderr.readline()
            repo.lore.remember("After.")
            event = json.loads(watcher.stdout.readline())
        finally:
            watcher.terminate()
    assert (event["type"], event["fact"], event["position"]) == ("memory-created", "After.", 2)


def test_a_read_loads_neither_the_bus_nor_the_database(repo):
    stored = repo.lore.remember(FACT, citations=CITE)
    imported = repo.run("show", stored.id, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "msgspec" in imported
    assert not re.search(r"\| +(nats|duckdb|numpy|rich)$", imported, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_and_takes_json(command):
    text = CliRunner().invoke(app, [command, "--help"]).output
    assert re.search(rf"Example:\s+.*lorebus {command}", text)
    assert "--json" in text


def test_the_version_is_shown(repo):
    assert repo.run("--version").stdout == f"lorebus {__version__}\n"


def test_bash_completes_commands_options_and_ids(repo):
    memory_id = repo.lore.remember(FACT).id
    script = """
        eval "$(lorebus completion bash)"
        try() { COMP_WORDS=(lorebus "$@"); COMP_CWORD=$#; COMPREPLY=()
                _lorebus_completion lorebus; echo "${COMPREPLY[@]}"; }
        try rem; try recall --li; try forget ""
    """
    env = repo.env | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}  # noqa: PTH120
    done = subprocess.run(["bash", "-c", script], cwd=repo.root, env=env, capture_output=True)
    assert done.stdout.decode().split() == ["remember", "--limit", memory_id]


def test_doctor_makes_a_round_trip_and_leaves_the_repository_alone(repo):
    report = repo.ask("doctor")
    assert report["ok"]
    assert {check["name"]: check["level"] for check in report["checks"]}["round trip"] == "ok"
    assert repo.lore.position() == 0

    async def repositories():
        with closing(NodeClient(repo.home, notify=print, progress=print)) as node:
            return await node.ask(ListRepositories())

    assert TRIAL_REPO not in asyncio.run(repositories())


def test_doctor_names_a_fix_for_a_fault(lone_repo):
    report = lone_repo.ask("doctor", env={"LOREBUS_NATS_SERVER": "/none"}, status=1)
    faults = [check for check in report["checks"] if check["level"] == "error"]
    assert faults
    assert all(check["fix"] for check in faults)


def test_the_demo_runs_and_leaves_nothing(lone_repo, tmp_path):
    (tmp_path / "scratch").mkdir()
    shown = lone_repo.run("demo", env={"TMPDIR": str(tmp_path / "scratch")}).stdout
    assert re.search(
        "memory-created.*Withheld.*Corrected.*sync-omission.*view is the same", shown, re.DOTALL
    )
    assert list((tmp_path / "scratch").iterdir()) == []
    assert not lone_repo.home.bus.exists()
