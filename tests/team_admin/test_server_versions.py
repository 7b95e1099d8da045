"""No bus is started or joined on a nats-server that loses what it acknowledged."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from lorebus import Refused
from lorebus.features.team.invitation import Invitation
from lorebus.log import login_check
from lorebus.log.membership import MemberFolder
from lorebus.log.server_versions import unsafe_because
from lorebus_services.team_admin import apply
from lorebus_services.team_admin.folder import TeamFolder
from tests.node.nats_program.test_nats_program import nats_server
from tests.support.clusters import plain_cluster
from tests.support.operated import OperatedBus, free_ports
from tests.support.repos import FACT
from tests.support.teams import NAME
from tests.team_admin.test_operator import ask, rights, running

# As release 0.1.0 and nats-server 2.9.10 left it, with two memories. Its keys guard nothing.
RELEASED = Path(__file__).with_name("released") / "team-0.1.0.tar.xz"


@pytest.mark.parametrize(
    ("version", "alone", "in_cluster"),
    [
        ((2, 9, 25), False, False),
        ((2, 10, 0), True, False),
        ((2, 10, 22), True, False),
        ((2, 10, 23), True, True),
        ((2, 11, 0), True, True),
    ],
)
def test_which_versions_are_safe(version, alone, in_cluster):
    safe = [not unsafe_because(version, in_cluster=each) for each in (False, True)]
    assert safe == [alone, in_cluster]


def test_an_old_cluster_is_neither_made_nor_served(tmp_path, monkeypatch, nats_program):
    ask(made := tmp_path / "made", "init", "--nodes", 3)
    monkeypatch.setenv("LOREBUS_NATS_SERVER", str(nats_server(tmp_path, "2.10.22")))
    for line in ((tmp_path / "new", "init", "--nodes", 3), (made, "serve")):
        with pytest.raises(Refused, match=r"2\.10\.23 or newer"):
            ask(*line)
    assert not (tmp_path / "new").exists() and not list(made.glob("*/nats.log"))


def test_an_old_server_or_cluster_is_not_joined(
    server, members, tmp_path, nats_program, monkeypatch
):
    member, node = members.add("one"), plain_cluster(nats_program, tmp_path)["nats-1"].start()
    try:
        for url, version in ((server.url, (2, 9, 25)), (node.url, (2, 10, 22))):
            monkeypatch.setattr(login_check, "server_version", lambda _, version=version: version)
            with pytest.raises(Refused, match="acknowledged writes"):
                member.lore.join_team(url)
    finally:
        node.stop()
    assert MemberFolder(member.home, NAME).membership() is None
    assert member.lore.join_team(server.url).may_write


def test_an_old_server_that_still_runs_is_named_and_takes_changes(
    tmp_path, nats_program, monkeypatch
):
    with OperatedBus(nats_program, root := tmp_path / "team") as bus:
        monkeypatch.setattr(apply, "server_version", lambda _: (2, 9, 10))
        added = asyncio.run(bus.operator.add(NAME)).applied
        assert added.in_effect and "2.9.10" in added.remains[0]
        assert ask(root, "apply", status=1)["remains"] == ask(root, "list")["remains"] != []


def test_a_released_folder_opens_whole_and_then_syncs(tmp_path, members):
    subprocess.run(["tar", "-xJf", RELEASED, "-C", tmp_path], check=True)
    folder, port = TeamFolder(root := tmp_path / "team"), free_ports(1)
    saved = folder.read().layout.servers[0]
    config = folder.config_of(saved)
    for file in (folder.record, config / "nats.conf"):  # Another program may have that port now.
        old = file.read_text()
        file.write_text(
            old.replace(f':{saved.port}"', f':{port}"').replace(f" {saved.port},", f" {port},")
        )
    assert "does not sync" in ask(root, "list")["remains"][0]
    ask(root, "renew")  # Its certificates expire.
    # A server that runs would refuse every reload if this file changed.
    assert "# sync_interval" in (config / "sync.conf").read_text()

    invitation = replace(
        Invitation.read((root / "ci.txt").read_text()), urls=folder.read().layout.urls
    )
    with running(root, "serve") as served:
        assert served["in_effect"] and served["remains"] == []
        assert "sync_interval: always" in (config / "sync.conf").read_text().splitlines()
        assert rights(root) == {NAME: {"ci": "write", "gone": "read"}}
        lore = members.add("one").lore
        lore.join_team(invitation.as_text())
        assert not lore.remember("Deploys go out on Monday.").queued
        facts = {each.fact for each in lore.list()}
        assert facts == {FACT, "Prices are in EUR.", "Deploys go out on Monday."}
