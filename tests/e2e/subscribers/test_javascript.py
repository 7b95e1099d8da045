"""The official JavaScript client, told nothing but what `lorebus status` prints."""

import json

from tests.support import plain_nats
from tests.support.javascript import events_in, run, running
from tests.support.repos import CITE, FACT, eventually


def test_it_publishes_a_memory_that_is_served_and_subscribes_from_a_position(repo):
    repo.lore.remember("Written before the position.")
    with running(repo, "subscribe.js", repo.lore.position()) as printed:
        stored = json.loads(run(repo, "publish.js", FACT, CITE).stdout)
        first = eventually(lambda: events_in(printed))[0]
    assert (first["id"], first["position"], first["fact"]) == (stored["id"], 2, FACT)
    (memory,) = repo.lore.recall("cart items").memories
    assert (memory.id, memory.verdict, memory.author) == (stored["id"], "valid", first["author"])


def test_a_killed_mirror_resumes_with_no_loss_or_repeat_and_drops_what_is_erased(repo, tmp_path):
    file = tmp_path / "mirror.jsonl"
    kept, erased, late = (plain_nats.event(repo, fact=f"Fact {n}.", compared=True) for n in "abc")
    repo.lore.position()
    plain_nats.publish(repo, kept, b"no event", erased)
    with running(repo, "mirror.js", file):
        eventually(lambda: len(events_in(file)) == 2)
    with file.open("a") as torn:
        torn.write('{"type":"memory-cre')

    tombstone, correction = (
        plain_nats.event(repo, type=f"memory-{verb}", memory_id=erased["id"], **more)
        for verb, more in (("erased", {}), ("corrected", {"fact": "Fact d."}))
    )
    sides = {"memory_id": kept["id"], "other_memory_id": erased["id"]}
    revisions = {"revision_id": kept["id"], "other_revision_id": erased["id"]}
    conflict = plain_nats.event(repo, type="conflict-raised", **sides, **revisions)
    plain_nats.publish(repo, kept, conflict, tombstone, correction, late)
    with running(repo, "mirror.js", file):
        eventually(lambda: late["id"] in [each["id"] for each in events_in(file)])
    assert [each["id"] for each in events_in(file)] == [kept["id"], tombstone["id"], late["id"]]


def test_a_mirror_marks_what_no_longer_counts(repo, tmp_path):
    file, memory_id = tmp_path / "mirror.jsonl", repo.lore.remember(FACT).id
    pin, forgetting = (
        plain_nats.event(repo, type=f"memory-{verb}", memory_id=memory_id)
        for verb in ("pinned", "forgotten")
    )
    first = plain_nats.event(repo, type="events-undone", event_ids=[pin["id"]])
    ids = [first["id"], forgetting["id"]]
    second = plain_nats.event(repo, type="events-undone", event_ids=ids)
    plain_nats.publish(repo, pin, first, second, forgetting)
    with running(repo, "mirror.js", file):
        eventually(lambda: len(events_in(file)) == 5)
    assert [each["id"] for each in events_in(file) if each["undone"]] == ids
    assert [(each.pinned, each.status) for each in repo.lore.list()] == [(True, "active")]
