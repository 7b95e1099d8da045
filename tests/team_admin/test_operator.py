import asyncio
import json
import os
import stat
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import yaml
from click.testing import CliRunner
from msgspec.structs import replace

from lorebus import BlockingLore, Refused
from lorebus.base.home import Home
from lorebus.features.team.invitation import Invitation
from lorebus.log.link import Link
from lorebus.log.login_check import probe
from lorebus.log.membership import MemberFolder
from lorebus.log.rights import MayNotRead
from lorebus_services.cli.app import app
from lorebus_services.cli.commands.team import team
from lorebus_services.cli.output import Output
from lorebus_services.team_admin import certificates
from lorebus_services.team_admin.creation import OwnCertificate, create_team
from lorebus_services.team_admin.folder import TeamFolder
from lorebus_services.team_admin.layout import lay_out
from lorebus_services.team_admin.operator import Operator
from lorebus_services.team_admin.projector import join_as_operator, read_projector_config
from lorebus_services.team_admin.roster import Roster, read_collaborators, repo_name
from tests.support.operated import OperatedBus, free_ports
from tests.support.paths import ROOT
from tests.support.repos import CITE, FACT, LOREBUS, eventually
from tests.support.teams import NAME


@pytest.fixture
def bus(tmp_path, nats_program):
    with OperatedBus(nats_program, tmp_path / "team") as bus:
        bus.add(NAME)
        yield bus


def ask(root, *args, status=0):
    """In this process: starting the command takes longer than its work."""
    line = ["team", *map(str, args), "--dir", str(root)]
    done = CliRunner().invoke(app, line, obj=Output(as_json=True), standalone_mode=False)
    if done.exception:
        raise done.exception
    assert (done.return_value or 0) == status, done.stdout
    return json.loads(done.stdout)


@contextmanager
def running(root, command):
    line = [LOREBUS, "team", command, "--json", "--dir", root]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()
    assert process.returncode == 0


def rights(root):
    return {
        r["name"]: {g["user"]: g["right"] for g in r["grants"]} for r in ask(root, "list")["repos"]
    }


def test_from_init_to_a_shared_memory_which_the_projector_follows(tmp_path, members):
    root, member, file = tmp_path / "team", members.add("one"), tmp_path / "invitation.txt"
    ask(root, "init", "--port", free_ports(1))
    early = ask(root, "add", "https://example.com/acme/early.git")
    assert not early["in_effect"] and "lorebus team serve" in early["remains"][0]
    with running(root, "serve") as served, running(root, "projector") as projector:
        assert served["in_effect"] and projector["repos"] == ["example.com/acme/early"]
        assert ask(root, "add", "git@example.com:acme/shop.git")["added"] == [NAME]
        assert ask(root, "grant", "CI.Bot", NAME, "write", "--out", file)["in_effect"]
        assert member.lore.join_team(str(file)).may_write
        member.lore.remember(FACT, citations=CITE)

        home = Home(projector["home"])
        assert eventually(MemberFolder(home, NAME).membership).administers
        with BlockingLore(member.root, home=home.root) as lore:
            assert [(m.fact, m.author) for m in lore.list()] == [(FACT, "ci-bot")]
        assert rights(root) == {"example.com/acme/early": {}, NAME: {"CI.Bot": "write"}}
    assert ask(root, "list")["servers"][0]["state"] == "unreachable"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_servers_folder_holds_no_password_and_no_authoritys_key(bus):
    password = Invitation.read(bus.grant("ci", NAME)).password
    files = [each for each in bus.folder.root.rglob("*") if each.is_file()]
    assert not any(password.encode() in each.read_bytes() for each in files)
    config = list((bus.servers[0].folder / "config").iterdir())
    for secret in (bus.team.password.encode(), bus.folder.authority_key.read_bytes()):
        assert not any(secret in each.read_bytes() for each in config)
    for each in (bus.folder.root, bus.folder.record, bus.folder.projector_config, *config):
        assert each.stat().st_mode & 0o077 == 0
    with pytest.raises(Refused, match="not empty"):
        ask(bus.folder.root, "init")
    assert bus.folder.read().password == bus.team.password


def test_a_new_invitation_or_losing_every_right_voids_the_old_one(bus):
    bus.grant("ci", NAME)
    root = bus.folder.root
    assert ask(root, "grant", "CI", NAME, "read")["invitation"] is None

    def is_admitted():
        try:
            return bool(asyncio.run(probe(bus.address("ci", NAME))))
        except MayNotRead:
            return False

    new = ask(root, "invite", "ci")["invitation"]
    assert not is_admitted()
    bus.invitations["ci"] = new
    assert is_admitted()
    ask(root, "revoke", "ci", NAME)
    assert ask(root, "grant", "ci", NAME, "read")["invitation"] and not is_admitted()


def test_a_server_that_has_not_reloaded_is_named_and_apply_finishes(bus):
    config = bus.servers[0].folder / "config" / "nats.conf"
    good, pid_file = config.read_text(), bus.servers[0].folder / "nats.pid"
    bus.grant("ci", NAME)
    config.write_text("{ broken")
    pid_file.write_text("1")  # Another process's id is not signalled.
    answer = ask(bus.folder.root, "revoke", "ci", status=1)
    assert not answer["in_effect"] and "still serves by the old rights" in answer["remains"][0]
    config.write_text(good)
    pid_file.write_text(str(bus.servers[0].process.pid))
    assert ask(bus.folder.root, "apply")["in_effect"]


def test_mirroring_grants_narrows_and_revokes_and_can_be_repeated(bus, tmp_path):
    root, path = bus.folder.root, tmp_path / "collaborators"
    for user in ("ci", "gone", "narrowed"):
        bus.grant(user, NAME)
    page = '[{"login": "%s", "permissions": {"pull": true, "push": %s}}]'
    path.write_text(page % ("New-One", "true") + page % ("narrowed", "false"), encoding="utf-16")
    before = rights(root)
    planned = ask(root, "mirror", NAME, path, "--keep", "ci", "--dry-run")["changes"]
    assert rights(root) == before
    answer = ask(root, "mirror", NAME, path, "--keep", "ci", "--yes")
    assert answer["changes"] == planned and answer["in_effect"]
    assert rights(root) == {NAME: {"ci": "write", "narrowed": "read", "new-one": "write"}}
    bus.invitations["new-one"] = (root / "invitations" / "new-one.txt").read_text()
    assert asyncio.run(probe(bus.address("new-one", NAME))).may_write
    again = ask(root, "mirror", NAME, path, "--keep", "ci")
    assert again["changes"] == again["invited"] == []


PAGE = '[{"login": "a", "permissions": {"pull": true, "push": true}}]'


@pytest.fixture
def two_writers(tmp_path):
    """A team whose server does not run."""
    ask(root := tmp_path / "team", "init", "--port", free_ports(1))
    ask(root, "add", NAME)
    for user in "ab":
        ask(root, "grant", user, NAME, "write")
    return root


@pytest.mark.parametrize(
    ("text", "loss"),
    [(PAGE, "revoke b"), ("new write\na write\n", "revoke b"), ("a write\nb read", "let b only")],
)
def test_a_list_takes_no_right_away_unasked(two_writers, text, loss):
    record = TeamFolder(two_writers).record
    before, line = record.read_bytes(), [LOREBUS, "team", "mirror", NAME, "-", "--dir", two_writers]
    done = subprocess.run(line, input=text, capture_output=True, text=True)
    assert (done.returncode, record.read_bytes()) == (1, before)
    assert loss in done.stderr and "--yes" in done.stderr


def test_a_list_that_only_adds_needs_no_consent(two_writers, tmp_path):
    (path := tmp_path / "list").write_text("a write\nb write\nc read")
    ask(two_writers, "mirror", NAME, path)
    assert rights(two_writers) == {NAME: {"a": "write", "b": "write", "c": "read"}}


@pytest.mark.parametrize(("answer", "left"), [(b"\n", {"a", "b"}), (b"y\n", {"a"})])
def test_at_a_terminal_only_a_yes_revokes(two_writers, tmp_path, answer, left):
    (path := tmp_path / "list").write_text(PAGE)
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    subprocess.run([LOREBUS, "team", "mirror", NAME, path, "--dir", two_writers], stdin=terminal)
    for each in (keyboard, terminal):
        os.close(each)
    assert set(rights(two_writers)[NAME]) == left


def test_consent_does_not_cover_someone_who_was_granted_meanwhile(two_writers):
    operator, wanted = Operator(TeamFolder(two_writers)), {"a": "write"}
    agreed = asyncio.run(operator.mirror(NAME, wanted, dry_run=True)).changes
    ask(two_writers, "grant", "late", NAME, "read")
    with pytest.raises(Refused, match="from late"):
        asyncio.run(operator.mirror(NAME, wanted, agreed=agreed))
    assert set(rights(two_writers)[NAME]) == {"a", "b", "late"}


@pytest.mark.parametrize(
    "text",
    ["a write\nb read", 'User,Role\n"A","Admin"\n\nb;triage # why', "a\tpush\nb\tpull\na\twrite"],
)
def test_lines_of_collaborators_read_the_same_however_they_are_set(text):
    assert read_collaborators(text) == {"a": "write", "b": "read"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"message": "Not Found"}',
        '[{"login": "a", "perm',
        "a write\nb",
        "a read\nA write",
    ],
)
def test_a_doubtful_list_revokes_nobody(text):
    with pytest.raises(Refused):
        read_collaborators(text)


@pytest.mark.parametrize("name", ["a-b", "A B.", "Operator", "", "*", "x" * 65])
def test_a_name_that_would_publish_as_another_is_refused(name):
    roster = Roster()
    assert roster.enrol("a.b") == roster.enrol("A.B") == roster.member("a-b") == "a-b"
    with pytest.raises(Refused):
        roster.enrol(name)


@pytest.mark.parametrize(
    "given",
    ["GitHub.com/Acme/Shop.git", "git@github.com:acme/shop", "https://u:pw@github.com/acme/shop/"],
)
def test_a_repository_is_named_as_its_clones_name_it(given):
    assert repo_name(given) == "github.com/acme/shop"


def test_names_stay_text_in_the_configuration(bus):
    bus.add(repo := 'odd "} $HOME include name')
    bus.grant(user := 'a", permissions: {}', repo, "read")
    assert not asyncio.run(probe(bus.address(user, repo))).may_write


def test_renewing_shows_a_new_certificate_without_a_restart(bus):
    async def shown():
        link = await Link.open(bus.address("operator", NAME))
        try:
            return link.client._transport._io_writer.get_extra_info("peercert")["serialNumber"]
        finally:
            await link.close()

    before = asyncio.run(shown())
    assert ask(bus.folder.root, "renew")["in_effect"]
    assert asyncio.run(shown()) != before


def test_an_own_certificate_must_be_one_that_members_will_trust(tmp_path):
    authority = certificates.new_authority()
    issued = certificates.issue(authority, "bus", ["bus.example.com"])
    cert, key, ca, wrong = (tmp_path / name for name in ("cert", "key", "ca", "wrong"))
    for path, data in {
        cert: issued[0],
        key: issued[1],
        ca: b"".join(authority),
        wrong: authority.key,
    }.items():
        path.write_bytes(data)
    folder = TeamFolder(tmp_path / "team")
    for host, own, why in [
        ("other.example.com", OwnCertificate(cert, key, ca), "mismatch"),
        ("bus.example.com", OwnCertificate(cert, key), "give --ca"),
        ("bus.example.com", OwnCertificate(cert, wrong, ca), "not the certificate's"),
    ]:
        with pytest.raises(Refused, match=why):
            create_team(folder, lay_out([host], 3, 4222, 6222), own)
    made = create_team(folder, lay_out([host], 3, 4222, 6222), OwnCertificate(cert, key, ca))
    config = folder.config_of(made.layout.servers[2])
    assert made.ca == authority.certificate.decode()
    assert (config / "server.pem").read_bytes() == issued.certificate
    assert (config / "route-ca.pem").read_bytes() == folder.authority.read_bytes()


@pytest.mark.parametrize("hosts", [["a:4222"], ['a"'], ["0.0.0.0"], ["a", "b"], ["a", "a", "b"]])
def test_hosts_that_cannot_be_reached_or_make_no_cluster_are_refused(hosts):
    with pytest.raises(Refused, match="host"):
        lay_out(hosts, 1, 4222, 6222)


def test_the_operators_seat_replaces_no_members(bus, members):
    member = members.add("one")
    join_as_operator(member.home, bus.team.operator, [NAME])
    seat = MemberFolder(member.home, NAME)
    seat.take(replace(seat.membership(), administers=False), {}, may_write=True)
    with pytest.raises(Refused, match="LOREBUS_HOME"):
        join_as_operator(member.home, bus.team.operator, [NAME])


def test_each_container_can_read_what_it_mounts_and_mounts_no_authoritys_key(tmp_path):
    root = tmp_path / "team"
    ask(root, "init", "--compose", "--nodes", 3)
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    mounts = [v for each in services.values() for v in each["volumes"] if isinstance(v, dict)]
    key = TeamFolder(root).authority_key.read_bytes()
    for mount in mounts:
        folder = root / mount["source"].partition("}/")[2]
        assert mount["read_only"] and folder.stat().st_mode & stat.S_IXOTH
        for file in folder.iterdir():
            assert file.stat().st_mode & stat.S_IROTH and key not in file.read_bytes()
    assert len(mounts) >= 4 and stat.S_IMODE(root.stat().st_mode) == 0o700
    reached = {urlsplit(url).hostname for url in read_projector_config(TeamFolder(root)).login.urls}
    assert reached == {name for name in services if name.startswith("nats")}


@pytest.mark.parametrize("command", team.list_commands(None))
def test_every_team_command_has_an_example(command):
    text = CliRunner().invoke(app, ["team", command, "--help"]).output
    assert f"lorebus team {command}" in text.partition("Example:")[2]
