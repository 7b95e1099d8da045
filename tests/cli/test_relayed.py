"""A command that the node runs behaves as it does in its own process."""

import os
import pty
import signal
import stat
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from lorebus.node_api.launch import node_of
from tests.support.repos import CITE, FACT, LOREBUS

BY_ITSELF = (sys.executable, "-c", "from lorebus_services.cli.app import main; main()")
LONG = f"{FACT} " + "That goes for the shipping fees and for the total of a cart as well. " * 2


@pytest.fixture
def only_relayed(tmp_path):
    """Variables under which a command cannot run in its own process."""
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['lorebus.lore'] = None")
    return {"PYTHONPATH": str(tmp_path)}


def run(program, repo, *args, env, **options):
    options = {"cwd": repo.root, "stdout": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
    done = subprocess.run([*program, *args], env=repo.env | env, stderr=subprocess.PIPE, **options)
    return done.returncode, done.stdout, done.stderr


def on_a_terminal(program, repo, *args, env):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 40))
    status, shown = run(program, repo, *args, env=env, stdout=terminal)[0], b""
    os.close(terminal)
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return status, shown


def test_the_output_and_the_status_are_the_same(repo, only_relayed, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    repo.lore.remember(LONG, citations=CITE)
    folder, _, name = CITE.partition(":")[0].rpartition("/")
    other_name = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "lorebus.repo"}
    cases = [
        (["recall", "--path", name], {"FORCE_COLOR": "1", "COLUMNS": "30"}, repo.root / folder),
        (["recall", "cents"], other_name | {"GIT_CONFIG_VALUE_0": "other"}, repo.root),
        (["recall", "cents"], {"GIT_CEILING_DIRECTORIES": str(repo.root)}, repo.root / folder),
        (["remember", "--json", FACT, "--cite", "gone.py:1"], {}, repo.root),
    ]
    outcomes = []
    for args, env, cwd in cases:
        outcomes.append(run([LOREBUS], repo, *args, env=env | only_relayed, cwd=cwd))
        assert outcomes[-1] == run(BY_ITSELF, repo, *args, env=env, cwd=cwd)
    assert [status for status, _, _ in outcomes] == [0, 0, 3, 1]
    assert b"\x1b[" in outcomes[0][1] and b"No valid memory" in outcomes[1][1]
    status, shown = on_a_terminal([LOREBUS], repo, "recall", env=only_relayed)
    assert (status, shown) == on_a_terminal(BY_ITSELF, repo, "recall", env={})
    assert b"\x1b[" in shown and LONG[:60].encode() not in shown


def test_a_closed_pipe_a_closed_stream_and_a_deleted_folder_end_a_command_cleanly(
    repo, only_relayed
):
    repo.lore.remember(FACT, citations=CITE)
    reading, writing = os.pipe()
    os.close(reading)
    for program, env in (([LOREBUS], only_relayed), (BY_ITSELF, {})):
        status, _, said = run(program, repo, "recall", env=env, stdout=writing)
        assert (status, said) == (141, b"")
    os.close(writing)
    closed = ("sh", "-c", '"$0" "$@" >&-', LOREBUS)
    assert run(closed, repo, "--version", "--json", env={}) == (0, b"", b"")
    deleted = ("sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; exec "$0" "$@"', LOREBUS)
    status, _, said = run(deleted, repo, "recall", env={})
    assert status == 3 and b"This folder was deleted" in said


def test_a_store_is_the_callers_and_its_file_has_their_permissions(repo, only_relayed):
    repo.write({".lorebus/memories/.gitkeep": ""})
    env = only_relayed | {"LOREBUS_AGENT": "deploy", "LOREBUS_SESSION": "s1"}
    repo.lore.status()
    assert run([LOREBUS], repo, "remember", FACT, "--cite", CITE, env=env, umask=0o002)[0] == 0
    event = repo.lore.history(repo.lore.list()[0].id)[0].event
    assert (event.agent, event.session) == ("deploy", "s1")
    (file,) = repo.root.glob(".lorebus/memories/*.md")
    assert stat.S_IMODE(file.stat().st_mode) == 0o664


def test_what_the_node_leaves_runs_in_the_callers_process_and_only_there(lone_repo, only_relayed):
    lone_repo.lore.status()
    assert "Example:" in lone_repo.run("recall", "cents", "--help").stdout
    assert "See `lorebus recall --help`" in lone_repo.run("recall", "--limit=0", status=2).stderr
    os.kill(pid := node_of(lone_repo.home).pid(), signal.SIGSTOP)
    try:
        assert b"lorebus.lore" in run([LOREBUS], lone_repo, "remember", FACT, env=only_relayed)[2]
    finally:
        os.kill(pid, signal.SIGCONT)
    assert lone_repo.facts() == []
