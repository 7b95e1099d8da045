import gzip
import shutil

import pytest

from lorebus import Login, Refused
from lorebus.log.subjects import repo_key
from tests.support import plain_nats
from tests.support.repos import CITE, FACT, Repo
from tests.support.teams import NAME


def fill(repo):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    repo.lore.correct(memory_id, "A cart holds up to 50 items.\nNo more.")
    from_ci = plain_nats.event(repo, fact="Été, from another author.", at="2999-01-01T00:00:00Z")
    plain_nats.publish(repo, from_ci, b"junk", plain_nats.event(repo, type="memory-praised"))


def events(lore):
    return [(e.author, e.recorded_at, e.event) for e in lore.log() if e.event]


def test_a_restore_gives_the_same_digest_authors_and_times_however_often(repo, own_home, tmp_path):
    fill(repo)
    assert repo.ask("backup", "saved/log.jsonl.gz")["events"] == 4
    saved, elsewhere = repo.root / "saved/log.jsonl.gz", Repo(repo.root, own_home, repo._opened)
    edited = tmp_path / "by-an-editor.jsonl"
    edited.write_bytes(
        b"\xef\xbb\xbf" + gzip.decompress(saved.read_bytes()).replace(b"\n", b"\r\n")
    )

    assert elsewhere.ask("restore", str(saved))["published"] == 4
    assert elsewhere.lore.restore(edited).events == 4
    assert events(elsewhere.lore) == events(repo.lore)
    assert elsewhere.lore.replay().digest == repo.lore.replay().digest


def test_a_damaged_backup_is_refused_before_anything_is_written(repo, tmp_path):
    fill(repo)
    path = tmp_path / "log.jsonl"
    repo.lore.backup(path)
    whole, lines = path.read_bytes(), path.read_bytes().splitlines(keepends=True)
    plain_nats.with_jetstream(repo, lambda jetstream, bus: jetstream.delete_stream(bus.stream))
    damaged = {
        "checksum": whole.replace(b"50 items", b"60 items"),
        "checksum|damaged": b"".join([*lines[:2], *lines[3:]]),
        "cut short": b"".join(lines[:-1]),
        "cut short|damaged": whole[: len(whole) // 2],
        "unpacked": gzip.compress(whole)[:-20],
        "no lorebus backup": b"",
        "later lorebus": whole.replace(b'"version":1', b'"version":2'),
        "is a backup of": whole.replace(repo.lore.repo.encode(), b"acme/other"),
    }
    for why, data in damaged.items():
        path.write_bytes(data)
        with pytest.raises(Refused, match=why):
            repo.lore.restore(path)
    assert repo.lore.position() == 0


def test_a_member_brings_back_a_lost_log_if_it_may_write_as_its_authors(members, server, tmp_path):
    member, path = members.add("one"), tmp_path / "log.jsonl"
    member.lore.join_team(server.url, Login(principal="one"))
    fill(member)
    digest = member.lore.replay().digest
    server.stop()
    assert member.lore.backup(path).events == 4

    shutil.rmtree(server.folder / "jetstream")
    rights = f'{{publish: ["$JS.API.>", "lorebus.{repo_key(NAME)}.one.*"]}}'
    users = f"{{user: admin, password: pw}}, {{user: one, password: pw, permissions: {rights}}}"
    server.configure(f"authorization {{ users: [{users}] }}")
    server.start()
    member.lore.join_team(server.url, Login(user="one", password="pw"))
    assert len(member.lore.list()) == 2
    assert member.lore.backup(path, replaced=True).events == 4
    with pytest.raises(Refused, match="no right to write as ci"):
        member.lore.restore(path)
    assert member.lore.position() == 0
    member.lore.join_team(server.url, Login(user="admin", password="pw"))
    member.lore.restore(path)
    assert member.lore.replay().digest == digest


def test_a_restore_publishes_nothing_of_an_erased_memory(repo, tmp_path):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    repo.lore.backup(tmp_path / "log.jsonl")
    repo.lore.forget(memory_id, erase=True)
    assert repo.lore.restore(tmp_path / "log.jsonl").published == 0
    with pytest.raises(Refused, match="no plain file"):
        repo.lore.backup(".")
