"""Each kind of user against each operation, on a bus that `team init` wrote.

LOREBUS_TEST_NODES=3 runs it on a cluster.
"""

import asyncio
import json
import os
import secrets
from contextlib import aclosing
from datetime import UTC, datetime

import nats.errors
import pytest

from lorebus import Lore, Refused
from lorebus.features.team.invitation import invited
from lorebus.log.codec import SetAside, decode
from lorebus.log.follow import read_log
from lorebus.log.link import Link
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.subjects import all_subjects, event_subject, repo_key, stream_name
from tests.support.operated import OperatedBus
from tests.support.repos import CITE, FACT, WAIT_SECONDS, eventually
from tests.support.teams import Members

OWN, OTHER, THIRD = (f"example.com/acme/{name}" for name in ("own", "other", "third"))
NODES = int(os.environ.get("LOREBUS_TEST_NODES", "1"))

READING = {"join", "recall", "watch", "stream info", "consumer", "pull", "own inbox"}
WRITING = {"remember", "correct", "forget", "publish as oneself"}
# On their own repository. Nobody may do anything on another, nor anything that is not named.
ALLOWED = {
    "writer": READING | WRITING,
    "reader": READING,
    "narrowed": READING,
    "stranger": set(),
    "revoked": set(),
}
ON_EITHER = pytest.mark.parametrize("repo", [OWN, OTHER], ids=["own", "other"])


@pytest.fixture(scope="module")
def bus(tmp_path_factory, nats_program):
    with OperatedBus(nats_program, tmp_path_factory.mktemp("team") / "team", NODES) as bus:
        bus.add(OWN, OTHER, THIRD)
        for user in ("writer", "narrowed", "revoked"):
            bus.grant(user, OWN, "write")
        bus.grant("reader", OWN, "read")
        bus.grant("narrowed", OWN, "read")
        bus.grant("stranger", THIRD, "write")
        bus.revoke("revoked")
        yield bus


@pytest.fixture(scope="module")
def member(tmp_path_factory, nats_program):
    members = Members(tmp_path_factory.mktemp("members"))
    yield members.add("one")
    members.close()


def seated(bus, member, user, repo):
    """As one who believes that they may write, so that the bus has to say no."""
    seat, target = MemberFolder(member.home, repo), invited(bus.login(user), repo)
    address = target.address(repo, seat.folder)
    membership = Membership(repo=repo, address=address, joined_at=datetime.now(UTC))
    seat.take(membership, target.files(seat.folder), may_write=True)
    return member.open(repo=repo)


def log_of(bus, repo):
    async def read():
        link = await Link.open(bus.address("operator", repo))
        try:
            return [each async for messages, _ in read_log(link, repo) for each in messages]
        finally:
            await link.close()

    return asyncio.run(read())


@ON_EITHER
@pytest.mark.parametrize("user", ALLOWED)
def test_what_each_user_may_do_with_lorebus(bus, member, user, repo):
    fact = f"{FACT} ({secrets.token_hex(4)})"
    known = seated(bus, member, "operator", repo).remember(fact, citations=CITE).id
    eventually(
        lambda: MemberFolder(member.home, repo).outbox.is_empty
    )  # Or `watch` could wait for ever.
    before, lore = log_of(bus, repo), seated(bus, member, user, repo)
    operations = {
        "recall": lambda: lore.recall(fact).memories[0],
        "watch": lambda: next(iter(lore.watch(after=0))),
        "remember": lambda: lore.remember(f"Written by {user}."),
        "correct": lambda: lore.correct(known, f"Corrected by {user}."),
        "forget": lambda: lore.forget(known),
        "join": lambda: lore.join_team(bus.invitations[user]),
    }
    allowed, done = ALLOWED[user] if repo == OWN else set(), set()
    for name, operation in operations.items():
        try:
            operation()
            done.add(name)
        except Refused as refusal:
            missing = "write" if allowed else "read"
            assert f"{user} has no {missing} right on {repo}" in str(refusal)
            assert f"lorebus team grant {user} {repo} {missing}" in str(refusal)
    assert done == allowed & operations.keys()
    authors = {each.receipt.author for each in log_of(bus, repo)[len(before) :]}
    assert authors == ({user} if "remember" in allowed else set())


class Bare:
    """nats-py alone. It hears of a refusal only through its callback."""

    def __init__(self, bus, user, login_repo, url=None):
        self.user, self.errors = user, []
        self._connect = lambda: bus.connect(user, login_repo, url, error_cb=self._note)

    async def _note(self, error):
        self.errors.append(str(error))

    async def __aenter__(self):
        self.client = await self._connect()
        return self

    async def __aexit__(self, *_):
        await self.client.close()

    async def is_allowed(self, sending):
        self.errors.clear()
        await sending
        await self.settle()
        return not any("permissions violation" in each for each in self.errors)

    async def settle(self):
        """nats-py sends a ping ahead of what it has buffered, so it takes two."""
        await self.client.flush()
        await self.client.flush()

    async def api(self, operation, body=None):
        data = json.dumps(body).encode() if body else b""
        return json.loads((await self.client.request(f"$JS.API.{operation}", data, 10)).data)

    async def consumer(self, repo, **config):
        name, stream = secrets.token_hex(8), stream_name(repo)
        config |= {"name": name, "filter_subject": all_subjects(repo), "ack_policy": "none"}
        config |= {"num_replicas": 1, "mem_storage": True}
        config.setdefault("inactive_threshold", 30 * 10**9)
        operation = f"CONSUMER.CREATE.{stream}.{name}.{all_subjects(repo)}"
        return name, await self.api(operation, {"stream_name": stream, "config": config})

    async def pull(self, repo, consumer, reply, **request):
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream_name(repo)}.{consumer}"
        await self.client.publish(subject, json.dumps(request).encode(), reply)


async def bare_rights(bus, user, login_repo, repo):
    stream = stream_name(repo)
    publishing = {
        "publish as oneself": event_subject(repo, user, "memory-created"),
        "publish as another": event_subject(repo, "operator", "memory-created"),
        "publish to an inbox": "_INBOX_operator.any",
        "stream info": f"$JS.API.STREAM.INFO.{stream}",
        "consumer": f"$JS.API.CONSUMER.CREATE.{stream}.name.{all_subjects(repo)}",
        "pull": f"$JS.API.CONSUMER.MSG.NEXT.{stream}.name",
        "consumer names": f"$JS.API.CONSUMER.NAMES.{stream}",
        "consumer delete": f"$JS.API.CONSUMER.DELETE.{stream}.name",
        "direct get": f"$JS.API.DIRECT.GET.{stream}",
        "reload": "$SYS.REQ.SERVER.any.RELOAD",
        **{
            f"stream {each}": f"$JS.API.STREAM.{each}.{stream}"
            for each in ("MSG.GET", "MSG.DELETE", "PURGE", "DELETE", "CREATE", "UPDATE", "SNAPSHOT")
        },
    }
    subscribing = {"events": all_subjects(repo), "all": ">", "another's inbox": "_INBOX_operator.>"}
    subscribing |= {"own inbox": f"_INBOX_{user}.any"} if login_repo == repo else {}
    try:
        async with Bare(bus, user, login_repo) as bare:
            tries = {name: bare.client.publish(each) for name, each in publishing.items()}
            tries |= {name: bare.client.subscribe(each) for name, each in subscribing.items()}
            return {name for name, sending in tries.items() if await bare.is_allowed(sending)}
    except nats.errors.Error as error:
        assert "Authorization Violation" in str(error)
        return set()


@ON_EITHER
@pytest.mark.parametrize("user", ALLOWED)
def test_what_each_user_may_do_with_bare_nats_under_any_login(bus, user, repo):
    rights = [asyncio.run(bare_rights(bus, user, login, repo)) for login in (OWN, OTHER, THIRD)]
    with_lorebus = {"join", "recall", "watch", "remember", "correct", "forget"}
    assert set().union(*rights) == (ALLOWED[user] - with_lorebus if repo == OWN else set())


def test_a_readers_recall_publishes_and_queues_nothing(bus, member):
    seated(bus, member, "writer", OWN).remember("Prices are in EUR.", citations="src/cart.py:4")
    lore = member.open(repo=OWN, session="new")
    assert not lore.join_team(bus.invitations["reader"]).may_write
    before, logs = log_of(bus, OWN), [each.folder / "nats.log" for each in bus.servers]
    refusals = [each.read_text().count("Violation") for each in logs]
    assert lore.recall("prices EUR").memories[0].fact == "Prices are in EUR."
    assert lore.check() and lore.list()
    assert log_of(bus, OWN) == before and MemberFolder(member.home, OWN).outbox.is_empty
    assert [each.read_text().count("Violation") for each in logs] == refusals


def test_revoking_ends_open_consumers_and_a_watch_but_not_those_of_others(bus, member):
    bus.grant("leaver", OWN, "read")
    bus.grant("leaver", THIRD, "read")
    seated(bus, member, "leaver", OWN)

    async def scenario():
        async with (
            Bare(bus, "leaver", OWN) as leaver,
            Bare(bus, "leaver", THIRD) as elsewhere,
            Bare(bus, "writer", OWN) as writer,
            Bare(bus, "operator", OWN) as operator,
            Lore(member.root, repo=OWN, home=member.home.root) as lore,
            aclosing(lore.watch(after=0)) as watch,
        ):
            (lost, names), (kept, _) = await listen(leaver), await listen(writer)
            await publish(writer, "before")
            for inbox in (lost, lost, kept, kept):
                assert b"before" in (await inbox.next_msg(WAIT_SECONDS)).data
            await anext(watch)

            assert (await bus.operator.revoke("leaver", OWN)).applied.in_effect
            await publish(writer, "after")
            for inbox in (kept, kept):
                assert b"after" in (await inbox.next_msg(WAIT_SECONDS)).data
            with pytest.raises(Refused, match="leaver has no read right"):
                async for entry in watch:
                    assert entry.fields.get("fact") != "after"
            assert leaver.client.is_closed and lost.pending_msgs == 0
            assert "state" in await elsewhere.api(f"STREAM.INFO.{stream_name(THIRD)}")
            left = await operator.api(f"CONSUMER.NAMES.{stream_name(OWN)}")
            assert names["push"] not in left["consumers"]

    asyncio.run(scenario())


async def listen(bare):
    """A pull and a push consumer, which both deliver to the subscription that is returned."""
    subject = bare.client.new_inbox()
    inbox, lasting = await bare.client.subscribe(subject), {"inactive_threshold": 3600 * 10**9}
    pull, _ = await bare.consumer(OWN, deliver_policy="new", **lasting)
    push, _ = await bare.consumer(OWN, deliver_policy="new", deliver_subject=subject, **lasting)
    await bare.pull(OWN, pull, subject, batch=10)
    await bare.settle()
    return inbox, {"pull": pull, "push": push}


def event(repo, fact):
    fields = {"id": secrets.token_hex(16), "at": datetime.now(UTC).isoformat(), "repo": repo}
    return json.dumps({"type": "memory-created", "fact": fact} | fields).encode()


async def publish(bare, fact, repo=OWN):
    subject = event_subject(repo, bare.user, "memory-created")
    await bare.client.request(subject, event(repo, fact), WAIT_SECONDS)


async def reply_to(bare, repo, target):
    """Every way in which a member can have the server send something to a subject."""
    await bare.client.publish(f"$JS.API.STREAM.INFO.{stream_name(repo)}", b"", target)
    stored, _ = await bare.consumer(repo)
    await bare.pull(repo, stored, target, batch=3)
    empty, _ = await bare.consumer(repo, deliver_policy="by_start_sequence", opt_start_seq=10**6)
    await bare.pull(repo, empty, target, batch=1, no_wait=True)
    await bare.consumer(repo, deliver_subject=target, idle_heartbeat=10**8)
    await bare.consumer(repo, deliver_subject=target, headers_only=True)


def test_a_reply_subject_forges_no_event_and_reaches_no_other_repository(bus, member):
    bus.add(repo := "example.com/acme/forging")
    bus.grant("writer", repo, "write")
    bus.grant("reader", repo, "read")
    other_before = log_of(bus, OTHER)

    async def scenario(url):
        async with (
            Bare(bus, "writer", repo, url) as writer,
            Bare(bus, "reader", repo, url) as reader,
        ):
            # Set aside where it is, and valid if it could be moved to another subject.
            misfiled = event_subject(repo, "writer", "memory-pinned")
            await writer.client.request(misfiled, event(repo, "Planted."), WAIT_SECONDS)
            await publish(writer, "Honest.", repo)
            for place in (repo, OTHER):
                for author in ("reader", "victim"):
                    target = event_subject(place, author, "memory-created")
                    await reply_to(reader, repo, target)
                    await writer.client.publish(misfiled, event(place, "Planted."), target)
            await publish(writer, "Honest.", repo)

    for url in bus.urls:
        asyncio.run(scenario(url))
    lore, log = seated(bus, member, "reader", repo), log_of(bus, repo)
    assert {each.receipt.author for each in log} > {"writer"}, "the replies no longer arrive"
    applied = [each for each in log if not isinstance(decode(each, repo), SetAside)]
    assert {each.receipt.author for each in applied} == {"writer"}
    assert {(each.fact, each.author) for each in lore.list(all=True)} == {("Honest.", "writer")}
    assert log_of(bus, OTHER) == other_before


def test_a_reply_subject_destroys_no_stream(bus):
    stream = stream_name(OWN)
    calls = [f"STREAM.{each}.{stream}" for each in ("DELETE", "PURGE", "MSG.DELETE", "UPDATE")]
    calls += [f"ACCOUNT.PURGE.REPO_{repo_key(each)}" for each in (OWN, OTHER)]

    async def scenario(url):
        async with Bare(bus, "reader", OWN, url) as reader:
            for call in calls:
                await reply_to(reader, OWN, f"$JS.API.{call}")

    async def fill(repo):
        async with Bare(bus, "operator", repo) as operator:
            await publish(operator, "Stays.", repo)

    for repo in (OWN, OTHER):
        asyncio.run(fill(repo))
    before = [log_of(bus, repo) for repo in (OWN, OTHER)]
    for url in bus.urls:
        asyncio.run(scenario(url))
    assert [log_of(bus, repo) for repo in (OWN, OTHER)] == before


def test_the_operator_may_delete_a_message_but_not_the_stream(bus):
    async def scenario():
        async with Bare(bus, "operator", THIRD) as operator:
            await publish(operator, "Goes.", THIRD)
            with pytest.raises(nats.errors.Error):
                await operator.client.request(
                    f"$JS.API.STREAM.DELETE.{stream_name(THIRD)}", b"", 0.2
                )
            return await operator.api(f"STREAM.MSG.DELETE.{stream_name(THIRD)}", {"seq": 1})

    assert asyncio.run(scenario())["success"]
