import asyncio
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import nats.errors
import pytest

import lorebus
import lorebus_services
from lorebus import Unavailable
from lorebus.base.home import Home
from lorebus.node_api import client
from lorebus.node_api.launch import node_of, server_of, stop_node
from tests.support.repos import CITE, FACT, LOREBUS, Repo, eventually

pytestmark = pytest.mark.usefixtures("cold_starts")


def processes_of(home):
    listed = subprocess.run(["ps", "-axww", "-o", "args="], capture_output=True, text=True).stdout
    return sorted(
        "server" if "--store_dir" in line else "node"
        for line in listed.splitlines()
        if str(home.root) in line
    )


def test_eight_cold_starts_end_with_one_server_and_all_their_memories(lone_repo):
    script = """
import sys
from lorebus import BlockingLore
with BlockingLore() as lore:
    for n in range(25):
        assert lore.remember(f"Writer {sys.argv[1]} owns shard {sys.argv[1]}x{n}.").id
    print(lore.status().bus.pid)
"""
    options = {"cwd": lone_repo.root, "env": lone_repo.env, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, str(n)], **options) for n in range(8)
    ]
    servers = {writer.communicate(timeout=120)[0] for writer in writers}
    assert [writer.returncode for writer in writers] == [0] * 8
    assert len(servers) == 1
    assert processes_of(lone_repo.home) == ["node", "server"]
    assert len(lone_repo.lore.list()) == 200
    lone_repo.lore.replay()
    assert len(lone_repo.lore.list()) == 200


def test_down_leaves_nothing_behind_and_keeps_the_memories_and_the_port(lone_repo):
    lone_repo.lore.remember(FACT, citations=CITE)
    url = lone_repo.lore.status().bus.url
    assert [lone_repo.ask("down") for _ in range(2)] == [{"stopped": True}, {"stopped": False}]
    assert processes_of(lone_repo.home) == []
    assert {each.suffix for each in lone_repo.home.run.iterdir()} == {".lock"}
    assert (lone_repo.facts(), lone_repo.lore.status().bus.url) == ([FACT], url)


def test_down_stops_a_server_whose_node_was_killed(lone_repo):
    os.kill(lone_repo.lore.status().node.pid, signal.SIGKILL)
    assert lone_repo.ask("down") == {"stopped": True}
    assert processes_of(lone_repo.home) == []


def test_a_server_that_dies_is_restarted_unasked(lone_repo):
    before = lone_repo.lore.status()
    os.kill(before.bus.pid, signal.SIGKILL)
    eventually(lambda: server_of(lone_repo.home).pid() not in (None, before.bus.pid))
    assert lone_repo.lore.remember(FACT).outcome == "created"
    after = lone_repo.lore.status()
    assert (after.node.pid, after.bus.url) == (before.node.pid, before.bus.url)


def test_a_stale_pid_file_and_a_taken_port_harm_nobody(lone_repo):
    old_url = lone_repo.lore.status().bus.url
    stop_node(lone_repo.home)
    address = ("127.0.0.1", int(old_url.rpartition(":")[2]))
    with socket.create_server(address), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        for resident in (node_of(lone_repo.home), server_of(lone_repo.home)):
            resident.pid_path.write_text(str(other.pid))
        assert not stop_node(lone_repo.home)
        assert lone_repo.lore.status().bus.url != old_url
        assert other.poll() is None


def test_newer_code_restarts_the_node_and_older_code_never_does(lone_repo, tmp_path):
    for package in (lorebus, lorebus_services):
        shutil.copytree(package.__path__[0], tmp_path / "newer" / package.__name__)
    (tmp_path / "newer/lorebus/errors.py").touch()
    newer = {"PYTHONPATH": str(tmp_path / "newer")}
    lone_repo.lore.remember(FACT)
    pids = [lone_repo.ask("status", env=env)["node"]["pid"] for env in ({}, newer, {}, newer)]
    assert pids[0] != pids[1] == pids[2] == pids[3]
    assert lone_repo.facts() == [FACT]


def test_with_the_node_hung_a_write_still_lands(lone_repo, monkeypatch):
    pid = lone_repo.lore.status().node.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(client, "SILENCE_SECONDS", 0.3)
            assert lone_repo.lore.remember(FACT).outcome == "created"
            with pytest.raises(Unavailable, match="did not answer"):
                lone_repo.lore.recall()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [memory.fact for memory in lone_repo.open().list()] == [FACT]


def test_the_node_ends_when_its_home_is_deleted(lone_repo):
    lone_repo.lore.status()
    shutil.rmtree(lone_repo.home.root)
    assert eventually(lambda: processes_of(lone_repo.home) == [])


def test_serve_runs_in_the_foreground_until_it_is_told_to_stop(lone_repo):
    options = {"env": lone_repo.env, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([LOREBUS, "serve", "--json"], **options) as node:
        assert json.loads(node.stdout.readline()) == {"home": str(lone_repo.home.root)}
        assert lone_repo.lore.status().node.pid == node.pid
        assert "already runs" in lone_repo.ask("serve", status=1)["error"]
        node.terminate()
    assert (node.returncode, server_of(lone_repo.home).is_running()) == (0, False)


def test_the_home_and_the_bus_admit_only_their_user(repo):
    bus = repo.lore.status().bus
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (repo.home.root, Path(bus.credentials))]
    assert modes == [0o700, 0o600]

    async def quiet(_):
        pass

    with pytest.raises(nats.errors.Error, match="Authorization"):
        asyncio.run(nats.connect(bus.url, allow_reconnect=False, error_cb=quiet))


def test_a_home_with_a_long_path_and_odd_characters_works(tmp_path, nats_program):
    home = Home(tmp_path / ('Pat\'s "höme" $x ' * 8))
    repo = Repo.create(tmp_path / "shop", home)
    try:
        assert repo.ask("remember", FACT)["outcome"] == "created"
    finally:
        stop_node(home)
    assert not home.socket.exists()


def test_the_running_server_was_told_to_sync_every_write(repo):
    repo.lore.status()
    assert "  sync_interval: always" in (repo.home.bus / "nats.conf").read_text().splitlines()


def test_without_a_nats_server_one_message_says_what_to_do(lone_repo):
    missing = {"LOREBUS_NATS_SERVER": str(lone_repo.root / "none")}
    reply = lone_repo.ask("remember", FACT, env=missing, status=3)
    assert (reply["outcome"], "LOREBUS_NATS_SERVER" in reply["error"]) == ("failed", True)
    assert processes_of(lone_repo.home) == []
