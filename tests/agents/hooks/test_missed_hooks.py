"""A hook that leaves its agent without an answer is counted."""

import os
import signal
from datetime import UTC, datetime, timedelta

from lorebus.checkout import missed_hooks as counter
from lorebus.checkout.missed_hooks import missed_hooks, record_miss
from lorebus.node_api.launch import stop_node
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT, eventually

PATIENT, HURRIED = {"LOREBUS_HOOK_SECONDS": "60"}, {"LOREBUS_HOOK_SECONDS": "0.2"}


def misses(repo):
    return [each[1:] for each in missed_hooks(repo.home, repo.root)]


def test_a_late_hook_is_counted_once_and_one_in_time_is_not(lone_repo):
    lone_repo.enable().lore.remember(FACT, citations=CITE)
    agent, pid = Agent(lone_repo, "codex"), lone_repo.lore.status().node.pid
    assert FACT in agent.hook("start", env=PATIENT)
    assert (agent.hook("prompt", env=PATIENT, prompt="hello"), misses(lone_repo)) == ("", [])

    os.kill(pid, signal.SIGSTOP)
    try:
        agent.hook("prompt", env=HURRIED), agent.hook("compaction", env=HURRIED)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert misses(lone_repo) == [("codex", "prompt", "timeout")]

    # The node is left no time, so it stops short even if the hook still waits.
    agent.hook("tool", env={"LOREBUS_HOOK_SECONDS": "0.09"})
    stop_node(lone_repo.home)
    agent.hook("tool", env=PATIENT)
    eventually(lone_repo.home.socket.exists)
    assert misses(lone_repo)[1:] == [("codex", "after tool", c) for c in ("timeout", "starting")]


def test_worktrees_share_a_count_that_stays_small_and_outlasts_a_cut_line(lone_repo, monkeypatch):
    home, other = lone_repo.home, lone_repo.worktree("fix")
    home.prepare()
    monkeypatch.setattr(counter, "MAX_FILE_BYTES", 200)
    for number in range(23):
        record_miss(home, other.root, "claude", str(number), "timeout")
    for path in home.logs.glob("missed-hooks-*"):
        path.write_text(f"{path.read_text()}2026-")
    assert [moment for _, moment, _ in misses(lone_repo)] == list(map(str, range(15, 23)))
    assert missed_hooks(home, lone_repo.root, datetime.now(UTC) + timedelta(hours=1)) == []
