import json
import stat
from pathlib import Path

import pytest

from lorebus import Login, Refused, Unavailable
from lorebus.features.team.invitation import Invitation, read_access
from lorebus.language.secrets import mask_secrets
from lorebus.log.address import BusAddress
from lorebus.log.codec import Outgoing
from lorebus.log.outbox import Outbox
from tests.support.repos import CITE, FACT
from tests.support.teams import NAME, free_port

PASSWORD = "p@ss/w0rd-for-tests"
INVITATION = Invitation(urls=("tls://bus.example.com:4222",), user="reader", password="x7Q" * 11)


def stored_bytes(server):
    return b"".join(path.read_bytes() for path in server.folder.rglob("*.blk"))


def test_joining_shares_local_memories_with_their_times_and_leaving_undoes_it(members, server):
    first, second = members.add("one"), members.add("two")
    kept = first.lore.remember(FACT, citations=CITE).id
    first.lore.forget(first.lore.remember("A regretted remark.").id)
    first.lore.remember("I like short answers.", scope="user")
    before, history = first.lore.list(scope="repo"), first.lore.history(kept)

    joined = first.ask("team", "join", server.url)
    assert (joined["shared"], joined["unshared"], first.lore.list(scope="repo")) == (0, 1, [])
    assert first.ask("team", "join", server.url, "--yes")["shared"] == 1
    assert first.ask("team", "share")["shared"] == 0
    first.lore.remember("I like tables.", scope="user")
    second.run("team", "join", env={"LOREBUS_TEAM": server.url})
    assert second.lore.list(all=True) == before
    assert [e.recorded_at for e in second.lore.history(kept)] == [e.recorded_at for e in history]
    assert second.lore.list(as_of=history[0].recorded_at) == before
    assert b"regretted" not in stored_bytes(server) and b"I like" not in stored_bytes(server)

    second.lore.remember("Learnt in the team.")
    assert first.lore.status().bus.url == server.url
    first.run("team", "leave")
    assert first.lore.list(scope="repo") == before
    assert not [*first.home.team.iterdir(), *first.home.views.glob("*team*")]
    assert second.lore.leave_team(keep=True).events == 2
    assert len(second.lore.list()) == 2
    with pytest.raises(Refused, match="on no team's bus"):
        second.lore.leave_team()


def test_each_repository_has_its_own_bus_and_leaving_keeps_what_never_arrived(members, make_server):
    member, servers = members.add("one"), [make_server(), make_server()]
    lores = [member.open(repo=name) for name in ("acme/a", "acme/b", "acme/c")]
    for lore, server in zip(lores, servers, strict=False):
        lore.join_team(server.url)
    servers[0].stop()
    assert [lore.remember(f"Of {lore.repo}.").queued for lore in lores] == [True, False, False]
    assert lores[0].leave_team().events == 1
    assert [[m.fact for m in lore.list()] for lore in lores] == [[f"Of acme/{n}."] for n in "abc"]
    assert [f"Of acme/{n}".encode() in stored_bytes(servers[1]) for n in "abc"] == [0, 1, 0]


def test_a_password_or_token_is_stored_privately_and_never_printed(members, make_server):
    member = members.add("one")
    by_password = make_server(f'authorization {{ user: Ops.Team, password: "{PASSWORD}" }}')
    by_token = make_server(f'authorization {{ token: "{PASSWORD}" }}')
    in_url = by_password.url.replace("//", "//Ops.Team:p%40ss%2Fw0rd-for-tests@")
    runs = [
        member.run("team", "join", in_url.replace("tests@", "guests@"), status=1),
        member.run("team", "join", by_token.url, env={"LOREBUS_TEAM_TOKEN": PASSWORD}),
        member.run("team", "join", in_url),
        member.run("status", "--json"),
    ]
    assert "refused the login" in runs[0].stderr
    assert not any("w0rd" in each.stdout + each.stderr for each in runs)
    member.lore.remember(FACT, citations=CITE)
    assert member.lore.list()[0].author == "ops-team"
    credentials = Path(member.lore.status().bus.credentials)
    assert json.loads(credentials.read_text()) == {"user": "Ops.Team", "password": PASSWORD}
    assert stat.S_IMODE(credentials.stat().st_mode) == 0o600
    assert "w0rd" not in member.home.node_log.read_text()


def test_a_use_from_just_before_joining_stays_out_of_the_teams_log(repo, server):
    repo.lore.remember("A cart holds at most 50 items.")
    assert repo.open(session="s1").recall("cart").memories
    repo.lore.join_team(server.url, share=False)
    assert repo.lore.sql("SELECT type FROM events").rows == []


def test_a_failed_join_changes_nothing_and_a_committed_file_only_suggests(repo, server):
    repo.commit({".lorebus/team": f"# Ours\r\n{server.url}\r\n"})
    with pytest.raises(Unavailable, match="cannot connect"):
        repo.lore.join_team(f"nats://127.0.0.1:{free_port()}")
    with pytest.raises(Refused, match=r"offers no TLS(.|\n)*--allow-plaintext"):
        repo.lore.join_team(server.url.replace("nats:", "tls:"))
    with pytest.raises(Refused, match="stay on this machine"):
        repo.open(repo="@user").join_team(server.url)
    status = repo.lore.status()
    assert (status.suggested_bus, status.view.team) == (server.url, None)


@pytest.mark.parametrize(
    ("url", "allows_plaintext", "needs_tls"),
    [
        ("nats://127.0.0.1:4222", False, False),
        ("nats://[::1]:4222", False, False),
        ("nats://localhost:4222", False, False),
        ("nats://localhost.example.com:4222", False, True),
        ("nats://192.0.2.1:4222", False, True),
        ("nats://192.0.2.1:4222", True, False),
        ("tls://192.0.2.1:4222", True, True),
    ],
)
def test_only_loopback_or_the_flag_does_without_tls(url, allows_plaintext, needs_tls):
    address = BusAddress(url=url, principal="a", credentials="", allows_plaintext=allows_plaintext)
    assert address.needs_tls(url) == needs_tls


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_invitation_reads_the_same_from_a_file_and_broken_into_lines(tmp_path, encoding):
    text = INVITATION.as_text()
    path = tmp_path / "invitation.txt"
    path.write_bytes(f"Here it is:\r\n{text[:50]}\r\n  {text[50:]}\r\n".encode(encoding))
    assert read_access(str(path), Login(), NAME) == read_access(f"'{text}'", Login(), NAME)
    assert text not in mask_secrets(f"Join with {text} today.")


@pytest.mark.parametrize("rest", ["Bye", "Bye B", "Bye Bo", "Bye Bob", "Grüße — Ada"])
def test_what_follows_an_invitation_in_a_mail_does_not_spoil_it(rest):
    assert Invitation.read(f"{INVITATION.as_text()}\n\n{rest}") == INVITATION


@pytest.mark.parametrize(
    "given", [INVITATION.as_text()[:-9], "", "example.com", "http://u:hush@h", "nats://u:hush@h:x"]
)
def test_what_is_no_invitation_is_refused_without_being_echoed(given):
    with pytest.raises(Refused, match="invitation") as refusal:
        read_access(given, Login(), NAME)
    assert "hush" not in str(refusal.value)


def test_a_line_that_a_crash_cut_spoils_no_other_queued_write(tmp_path):
    outbox = Outbox(tmp_path)
    outbox.add([Outgoing("a", "memory-created", b"{}")])
    with (tmp_path / "outbox.jsonl").open("ab") as file:
        file.write(b'{"id":"cut","event":{"fa')
    outbox.add([Outgoing("b", "memory-created", b"{}")])
    assert [each.id for each in outbox.waiting()] == ["a", "b"]
