"""What the log holds. Stored names are forever: add fields with defaults, and change none.

A revision and a set of evidence are named by the id of the event that brought them, so an event
means the same wherever it lands in the log.

To add an event:

1. Add a struct with an explicit tag here, and put it in `Event`, through `MemoryEvent` if it
   changes one memory. It may hold the text of one memory only, named by `memory_id`, so that an
   erasure reaches it.
2. Add a command to `domain/commands.py`, and its case to `domain/decide.py`, which may refuse.
3. Fold it in `domain/evolve.py`, and raise `FOLD_VERSION` in `domain/ledger.py`. If it names a
   revision, add it to `_redirected` there. If it changes a memory that it does not name, teach
   `projector/amendment.py` that link.
4. Publish it behind a method of `lore.py` and `blocking.py`. Pass any text through `checked_text`
   of `draft.py` first, because nothing later looks for secrets.
5. Give it a verb in `console/pages/feed.py`, a sample in `tests/log/released_events.jsonl`, a
   strategy in `tests/projector/test_fold.py` and a row in `docs/events.md`.
6. Add a line to `tests/contract/log.jsonl`. It must change the digest, but no row that a release
   showed, so aim it at the memory `leak` just before that is erased. Then run `make schema` and
   `python -m tests.contract.update`.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from lorebus import limits
from lorebus.domain.citation import Citation

SCHEMA_VERSION = 1
MAX_EDIT_LINES = 8

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$(?!\n)")]
CommitId = Annotated[str, Meta(pattern=r"^[0-9a-f]{7,64}$(?!\n)")]
Label = Annotated[str, Meta(max_length=limits.MAX_LABEL_CHARS)]
PathText = Annotated[str, Meta(min_length=1, max_length=limits.MAX_PATH_CHARS)]
Fact = Annotated[str, Meta(pattern=r"\S", max_length=limits.MAX_FACT_CHARS)]
Subject = Annotated[str, Meta(max_length=limits.MAX_SUBJECT_CHARS)]
Reason = Annotated[str, Meta(max_length=limits.MAX_REASON_CHARS)]
Note = Annotated[str, Meta(max_length=limits.MAX_NOTE_CHARS)]
Notes = Annotated[tuple[Note, ...], Meta(max_length=limits.MAX_NOTES)]
Globs = Annotated[tuple[PathText, ...], Meta(max_length=limits.MAX_GLOBS)]
Tags = Annotated[tuple[Label, ...], Meta(max_length=limits.MAX_TAGS)]
Citations = Annotated[tuple[Citation | PathText, ...], Meta(max_length=limits.MAX_LEARNT_PLACES)]
Forbid = Annotated[str, Meta(max_length=limits.MAX_PATTERN_CHARS)]
Kind = Literal["semantic", "episodic", "procedural"]
Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Hash = Annotated[str, Meta(pattern=r"^[0-9a-f]{1,64}$(?!\n)")]


class Envelope(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    """What every event says about itself. Its author is in its subject, where NATS checks it."""

    id: Id
    at: Time
    repo: PathText
    schema: int = SCHEMA_VERSION
    agent: Label = "unknown"
    session: Label | None = None
    branch: PathText | None = None
    commit: CommitId | None = None

    def __post_init__(self) -> None:
        if self.at.tzinfo is not UTC:
            _put_in_utc(self, "at")


def _put_in_utc(event: Envelope, field: str) -> None:
    try:
        if time := getattr(event, field):
            msgspec.structs.force_setattr(event, field, time.astimezone(UTC))
    except OverflowError as error:
        raise ValueError(f"`{field}` is out of range") from error


class Named(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A path, identifier or command in a fact's words that its writer's checkout had."""

    text: Label
    # Whether it was just where the fact says, such as in the file that the fact names.
    in_place: bool = False
    # Whether the default branch had it too.
    merged: bool = False


class Citing(Envelope, frozen=True, kw_only=True):
    """An event that can bring a set of evidence."""

    citations: Citations = ()
    notes: Notes = ()
    # An opaque name for the working tree, and whether the cited files differed from `commit`.
    checkout: Label | None = None
    uncommitted: bool = False
    # A commit of the default branch at which the evidence was checked.
    default_commit: CommitId | None = None
    # In place of citations: the names that existed. None if its writer did not look.
    names: Annotated[tuple[Named, ...], Meta(max_length=limits.MAX_WATCHED_NAMES)] | None = None


class Stating(Citing, frozen=True, kw_only=True):
    """An event that brings a revision."""

    fact: Fact
    subject: Subject = ""
    reason: Reason = ""
    paths: Globs = ()
    tags: Tags = ()
    kind: Kind = "semantic"
    sync: bool = False
    # A regular expression that no new line in `paths` may match.
    forbid: Forbid = ""
    # Whether its writer could compare it with the other memories. If not, a node does so later.
    compared: bool = False
    # When an episode took place.
    happened_at: Time | None = None
    # What it was taken from: "instruction" for a rule that follows its file, or another store.
    origin: Label = ""
    # When it was first said there. Expiry still runs from this event.
    stated_at: Time | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _put_in_utc(self, "happened_at")
        _put_in_utc(self, "stated_at")


class MemoryCreated(Stating, frozen=True, kw_only=True, tag="memory-created"):
    """Someone learnt a fact that is worth keeping. Without an id, it takes the event's."""

    memory_id: Id | None = None
    pinned: bool = False
    mergeable: bool = True
    # Whether a person pinned it, and not an agent. None if its writer does not say.
    by_person: bool | None = None


class MemoryCorrected(Stating, frozen=True, kw_only=True, tag="memory-corrected"):
    """A new revision replaces an old one: the newest, unless it names another."""

    memory_id: Id
    replaces: Id | None = None
    # Its evidence still held, so it was wrong. Otherwise the code moved on, and it lives out its
    # time for checkouts that have the old code.
    was_wrong: bool = True


class Replaced(msgspec.Struct, frozen=True):
    """A set of evidence that gives way to a newer one, and whether it still held."""

    id: Id
    held: bool = False


class MemoryVerified(Citing, frozen=True, kw_only=True, tag="memory-verified"):
    """Someone found a revision true, or found on the default branch that it no longer is."""

    memory_id: Id
    revision_id: Id | None = None
    # confirmed, restated, renewed, used, checked or anchored. Text, so that a later one decodes.
    cause: Label = "confirmed"
    holds: bool = True
    evidence_id: Id | None = None
    replaces: Annotated[tuple[Replaced, ...], Meta(max_length=limits.MAX_CITATIONS)] = ()
    # The check that this one follows. If another came between them, this one is too late.
    follows: CommitId | None = None
    # What a restatement brought, and its words if they were not the revision's own.
    tags: Tags = ()
    sync: bool = False
    forbid: Forbid = ""
    wording: Fact | None = None
    # Whether a query or a prompt brought about a use, and not a file.
    for_task: bool = False
    # Whether a person confirmed it, and not an agent. None if its writer does not say.
    by_person: bool | None = None


class MemoryPinned(Envelope, frozen=True, kw_only=True, tag="memory-pinned"):
    """A memory is exempt from expiry, or no longer."""

    memory_id: Id
    pinned: bool = True
    by_person: bool | None = None
    # The revision that a person's pin approves. Without one, the newest.
    revision_id: Id | None = None


class MemoryForgotten(Envelope, frozen=True, kw_only=True, tag="memory-forgotten"):
    """A memory is hidden for good. Its history stays."""

    memory_id: Id
    reason: Reason = ""


class Pairing(Envelope, frozen=True, kw_only=True):
    """An event about two revisions. It holds the text of neither."""

    memory_id: Id
    revision_id: Id
    other_memory_id: Id
    other_revision_id: Id


class MemoryMerged(Pairing, frozen=True, kw_only=True, tag="memory-merged"):
    """A new memory turned out to restate the other, which survives."""


class ConflictRaised(Pairing, frozen=True, kw_only=True, tag="conflict-raised"):
    """Two revisions seem to disagree. Both live on."""

    reason: Label = ""


class ConflictResolved(Pairing, frozen=True, kw_only=True, tag="conflict-resolved"):
    """Someone settled a conflict. A side whose revision is not kept is retired."""

    keep: Annotated[tuple[Id, ...], Meta(max_length=2)]


class BriefingGiven(Envelope, frozen=True, kw_only=True, tag="briefing-given"):
    """A session was told these at its start. It changes none of them."""

    memory_ids: Annotated[tuple[Id, ...], Meta(max_length=limits.MAX_BRIEFED)]
    # One for each memory. Without them, the newest of that moment.
    revision_ids: Annotated[tuple[Id, ...], Meta(max_length=limits.MAX_BRIEFED)] = ()
    # The size of the text that the session was given.
    bytes: Count = 0


class Told(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A revision in a report. The one that has its memory's id need not be named."""

    memory_id: Id
    revision_id: Id | None = None
    for_task: bool = False

    @classmethod
    def of(cls, memory_id: str, revision_id: str, *, for_task: bool = False) -> "Told":
        return cls(memory_id, None if revision_id in ("", memory_id) else revision_id, for_task)

    @property
    def revision(self) -> str:
        return self.revision_id or self.memory_id


class Edit(msgspec.Struct, frozen=True, gc=False):
    """Hashes of a file's path and of a few changed lines, by which a commit is known to have it."""

    file: Hash
    lines: Annotated[tuple[Hash, ...], Meta(max_length=MAX_EDIT_LINES)] = ()


class SessionReported(Envelope, frozen=True, kw_only=True, tag="session-reported"):
    """What a session was told and did from `at` on. It holds no text, and renews nothing."""

    # Its uses, but for each memory's first of the day, which is a `memory-verified`.
    used: Annotated[tuple[Told, ...], Meta(max_length=limits.MAX_REPORTED)] = ()
    # What it would have been served, had that held in its checkout.
    withheld: Annotated[tuple[Told, ...], Meta(max_length=limits.MAX_REPORTED)] = ()
    # The rules that it was warned of breaking.
    warned: Annotated[tuple[Id, ...], Meta(max_length=limits.MAX_REPORTED)] = ()
    # The size of what hooks added to its context.
    bytes: Count = 0
    # How many files were newly found to be left behind, and how many such have now followed.
    omissions: Count = 0
    omissions_fixed: Count = 0
    edits: Annotated[tuple[Edit, ...], Meta(max_length=limits.MAX_REPORTED)] = ()
    commits: Annotated[tuple[CommitId, ...], Meta(max_length=limits.MAX_REPORTED)] = ()


class MemoryErased(Envelope, frozen=True, kw_only=True, tag="memory-erased"):
    """A tombstone. Every earlier and later event of this memory is dropped, and then deleted."""

    memory_id: Id
    # Short hashes of what it said. A memory that was created in such words by now goes with it,
    # wherever in the log it lands, unless it is spared.
    fingerprints: Annotated[tuple[Label, ...], Meta(max_length=limits.MAX_FINGERPRINTS)] = ()
    spared: tuple[Id, ...] = ()


class EventsUndone(Envelope, frozen=True, kw_only=True, tag="events-undone"):
    """These events no longer count, unless this one is undone in turn. They stay in the history."""

    event_ids: Annotated[tuple[Id, ...], Meta(max_length=limits.MAX_UNDONE_PER_EVENT)]
    reason: Reason = ""


PairEvent = MemoryMerged | ConflictRaised | ConflictResolved
MemoryEvent = MemoryCorrected | MemoryVerified | MemoryPinned | MemoryForgotten
SessionEvent = BriefingGiven | SessionReported
Event = MemoryCreated | MemoryEvent | PairEvent | SessionEvent | MemoryErased | EventsUndone

TYPES = {each: str(each.__struct_config__.tag) for each in get_args(Event)}


def type_of(event: Event) -> str:
    return TYPES[type(event)]


def memory_ids_of(event: Event) -> tuple[str, ...]:
    """Return the memories whose history it is part of."""
    if isinstance(event, MemoryVerified):  # As most are.
        return (event.memory_id,)
    if isinstance(event, (BriefingGiven, SessionReported, EventsUndone)):
        return ()
    if isinstance(event, Pairing):
        return event.memory_id, event.other_memory_id
    return (event.memory_id or event.id,)


def memory_id_of(event: Event) -> str | None:
    return ids[0] if (ids := memory_ids_of(event)) else None


class Receipt(msgspec.Struct, frozen=True, gc=False):
    """What the server knows of an event: who published it, and when it arrived."""

    author: str
    recorded_at: datetime
    # Its place in the log's order, if it has one yet.
    order_ns: int = 0

    def time_of(self, event: Envelope) -> datetime:
        """Return the earlier of the two clocks, so that a wrong one makes nothing immortal."""
        return self.recorded_at if self.recorded_at < event.at else event.at
