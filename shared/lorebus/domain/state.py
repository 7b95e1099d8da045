"""What the log adds up to. A memory has revisions, and a revision has sets of evidence.

Different checkouts may be served different revisions. A confirmation replaces the set of evidence
that was checked, and keeps the old one for older checkouts. A correction adds a revision. If the
old evidence still held, the old revision was wrong, and is retired everywhere. Otherwise it lives
on for checkouts that have the old code.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from lorebus.domain.citation import Citation, Place
from lorebus.domain.events import Kind, Named
from lorebus.domain.ids import Scope, text_key
from lorebus.domain.tags import tag_keys

# The origin of a rule that follows its file, and the tag by which the view finds all of them.
INSTRUCTION = "instruction"
# The tag of a rule that lorebus learnt from git, and the agent that it does so as.
LEARNT = "learnt"
REVIEWER = "review"
# The further tag of one that is about a list of names, and not about a value.
LIST = "list"
# Where a repository keeps the memories that travel with its code, one file each.
SHARED_FOLDER = ".lorebus/memories"
# The agent as which a checkout tells the log what those files say.
FOLDER_AGENT = "repository"


class EvidenceSet(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Citations that show a revision together, and where they were captured."""

    id: str
    citations: tuple[Citation, ...]
    branch: str | None = None
    commit: str | None = None
    checkout: str | None = None
    uncommitted: bool = False
    default_commit: str | None = None
    replaced_by: str | None = None
    held_when_replaced: bool = False

    @property
    def anchored(self) -> bool:
        return all(citation.anchor is not None for citation in self.citations)

    @property
    def is_withheld(self) -> bool:
        """Whether its writer keeps some anchors back, because git does not track their files."""
        return self.checkout is not None and not self.anchored

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(citation.path for citation in self.citations))


class Sighting(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """When and where a fact that cites no code was last vouched for, and the names it had then."""

    at: datetime
    branch: str | None = None
    commit: str | None = None
    checkout: str | None = None
    names: tuple[Named, ...] | None = None


class Filed(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The file of the shared folder that gives a revision, and what it has in place of anchors."""

    path: str
    # Names what it vouches for.
    key: str
    # What `stat` gave for it, or else the commit or tree that it was read from.
    version: str = ""
    at: str = ""
    # One for each citation, which may be empty.
    digests: tuple[str, ...] = ()
    commit: str | None = None
    value: str = ""
    names: tuple[Named, ...] = ()


class Revision(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a memory says."""

    id: str
    number: int
    fact: str
    subject: str
    reason: str
    kind: Kind
    author: str
    agent: str
    created_at: datetime
    renewed_at: datetime
    replaces: str | None = None
    notes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    sync: bool = False
    forbid: str = ""
    evidence: tuple[EvidenceSet, ...] = ()
    sighting: Sighting | None = None
    # The ids of later events that said the same, and became part of this revision.
    aliases: tuple[str, ...] = ()
    retired: bool = False
    stale: bool = False
    confirmed: bool = False
    # A person confirmed or pinned these very words.
    approved: bool = False
    # It had no notes until a later event, perhaps of another author, brought some.
    has_only_later_notes: bool = False
    uncompared: bool = False
    # Each "author/agent" other than its own that confirmed or restated it.
    witnesses: tuple[str, ...] = ()
    uses: int = 0
    task_uses: int = 0
    # When a use last renewed it.
    used_at: datetime | None = None
    happened_at: datetime | None = None
    origin: str = ""
    # The time away that does not count toward its expiry. Set when it is read, and never stored.
    paused: timedelta = timedelta()
    # Set by a checkout's overlay. No event can set it.
    filed: Filed | None = None

    @property
    def text_key(self) -> str:
        return text_key(self.fact, self.paths, self.happened_at)

    @property
    def is_enforced(self) -> bool:
        """Whether reviews hold changes to it. Such a rule does its work without being recalled."""
        return self.sync or bool(self.forbid)

    @property
    def dated(self) -> datetime:
        return self.happened_at or self.created_at

    @property
    def current_evidence(self) -> tuple[EvidenceSet, ...]:
        return tuple(each for each in self.evidence if each.replaced_by is None)

    @property
    def places(self) -> tuple[Place, ...]:
        cited = (citation for each in self.current_evidence for citation in each.citations)
        return tuple(dict.fromkeys(Place(each.path, each.start, each.end) for each in cited))


class RevisionRef(msgspec.Struct, frozen=True, order=True, gc=False):
    memory_id: str
    revision_id: str


class Forgetting(msgspec.Struct, frozen=True, gc=False):
    """Who forgot a memory that someone else had written or corrected."""

    event_id: str
    author: str
    agent: str
    at: datetime
    reason: str


class MemoryState(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    id: str
    revisions: tuple[Revision, ...]
    # Sorts memories by their place in the log. Erasing another does not change it.
    ordinal: int = 0
    scope: Scope = "repo"
    pinned: bool = False
    mergeable: bool = True
    forgotten: bool = False
    forgetting: Forgetting | None = None
    merged_into: RevisionRef | None = None
    # The revision last seen on the default branch, and the commit at which it was checked there.
    default_revision: str | None = None
    default_commit: str | None = None

    @property
    def is_lasting(self) -> bool:
        return self.pinned or self.scope == "user" or bool(self.file)

    @property
    def file(self) -> str:
        """The file of the shared folder that gives it in this checkout, if one does."""
        return filed.path if (filed := self.revisions[-1].filed) else ""

    @property
    def is_rule(self) -> bool:
        """Whether it is a sync rule or an instruction. Once forgotten, those must stay so."""
        return any(each.sync or each.origin == INSTRUCTION for each in self.revisions)

    @property
    def is_dropped(self) -> bool:
        """Whether it was forgotten, or lost a conflict."""
        return self.forgotten or all(each.retired for each in self.revisions)

    @property
    def is_a_stand_in(self) -> bool:
        """Whether a home's own log has it only from a shared file, and a backup may know better."""
        return self.revisions[0].agent == FOLDER_AGENT and self.revisions[0].id != self.id

    @property
    def is_as_learnt(self) -> bool:
        """Whether it is a learnt rule that nobody has corrected, and so is lorebus's to keep up."""
        first, last = self.revisions[0], self.revisions[-1]
        return LEARNT in last.tags and last.agent in (first.agent, REVIEWER)

    @property
    def waits_for_its_edit(self) -> bool:
        """Whether it is a learnt rule, of which an agent is told only when it is breaking it."""
        return LEARNT in self.revisions[-1].tags and self.revisions[-1].sync and not self.pinned

    def revision(self, revision_id: str | None) -> Revision | None:
        """Return the revision with this id; with none, the newest."""
        if revision_id is None:
            return self.revisions[-1]
        for each in self.revisions:
            if revision_id == each.id or revision_id in each.aliases:
                return each
        return None

    def with_revision(self, revision: Revision) -> "MemoryState":
        if len(self.revisions) == 1 and self.revisions[0].id == revision.id:  # As in most.
            return replace(self, revisions=(revision,))
        revisions = [revision if each.id == revision.id else each for each in self.revisions]
        return replace(self, revisions=tuple(revisions))


Side = tuple[MemoryState, Revision]


class Conflict(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Two revisions that disagree. It is open while both live and nobody has resolved it."""

    id: str
    sides: tuple[RevisionRef, RevisionRef]
    raised_at: datetime
    reason: str
    resolved: bool = False


class Entry(msgspec.Struct, frozen=True):
    """A memory as the view hands it out, with its open conflicts."""

    memory: MemoryState
    conflicts: tuple[Conflict, ...] = ()
    # A write that has not reached the log yet has a part in it.
    queued: bool = False
    # Of a memory that a file gives: what the log has of it.
    logged: MemoryState | None = None


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """A reader's filter: any of the kinds, and all of the tags. An episode's own date counts."""

    kinds: tuple[Kind, ...] = ()
    tags: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None

    def admits(self, kind: Kind, tags: Iterable[str], dated: datetime) -> bool:
        return (
            (not self.kinds or kind in self.kinds)
            and tag_keys(self.tags) <= tag_keys(tags)
            and (self.since or dated) <= dated <= (self.until or dated)
        )
