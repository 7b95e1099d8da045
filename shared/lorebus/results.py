"""What `Lore` returns. The commands print these as JSON, so fields are only ever added."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from lorebus.checkout.verifier import Verdict
from lorebus.domain.citation import Place
from lorebus.domain.events import Kind
from lorebus.domain.expiry import Status
from lorebus.domain.ids import Scope, derived_id
from lorebus.draft import Draft
from lorebus.node_api.questions.search import Explanation
from lorebus.node_api.questions.status import TeamState, ViewStatus


class Cited(msgspec.Struct, frozen=True, omit_defaults=True):
    """A citation at its present place. Its status is None where no checkout was asked."""

    path: str
    start: int | None
    end: int | None
    status: Literal["intact", "moved", "changed", "missing"] | None
    # For one that no longer holds: the lines as they were captured, and as they are now.
    old: str | None = None
    new: str | None = None
    # For one that does: a short piece of it, so that the reader can catch what code cannot.
    excerpt: str | None = None
    # For a place of a sync memory: what now stands where the shared value stood.
    value: str | None = None


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """Why a memory is withheld, and the commands that settle it."""

    why: str
    commit: str | None
    confirm: str
    correct: str
    forget: str = ""
    # What to do before any of those, where the fault is more likely the code's.
    advice: str | None = None
    # The few lines that explain why, each led by "-", "+" or a space, under their place.
    diff: str | None = None
    # The corrected fact, where the code proves it: an edit replaced a value that the fact states.
    suggestion: str | None = None


class Unapproved(msgspec.Struct, frozen=True, kw_only=True):
    """Why a teammate's memory is given to no agent unasked, and the command that approves it."""

    why: str
    approve: str


class Memory(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    revision: int
    subject: str
    fact: str
    reason: str
    citations: tuple[Cited, ...]
    notes: tuple[str, ...]
    paths: tuple[str, ...]
    tags: tuple[str, ...]
    scope: Scope
    kind: Kind
    sync: bool
    pinned: bool
    author: str
    agent: str
    created_at: datetime
    expires_at: datetime | None
    conflicts: tuple[str, ...]
    status: Status
    happened_at: datetime | None = None
    origin: str = ""
    # Of a convention: the regular expression that no new line in `paths` may match.
    forbid: str = ""
    # A write of this machine's that waits for the team's bus has a part in it.
    queued: bool = False
    # The file of the shared folder that gives it in this checkout.
    file: str = ""
    # How many corrections came after this revision. They do not hold here, or have not landed.
    newer_revisions: int = 0
    verdict: Verdict | None = None
    # Of one that cites no code: the paths, identifiers and commands that it names, and that exist.
    watched: tuple[str, ...] = ()
    review: Review | None = None
    unapproved: Unapproved | None = None
    explanation: Explanation | None = None
    # The id of the event that brought this revision.
    revision_id: str = ""

    @property
    def fingerprint(self) -> str:
        """Names all that a person judges it by: its words, its verdict and the code shown."""
        words = self.subject, self.fact, self.reason, self.notes, self.paths, self.forbid
        review = self.review and (self.review.why, self.review.diff, self.review.suggestion)
        shown = words, self.newer_revisions, self.verdict, self.citations, review
        return derived_id(self.id, ascii(shown))


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    outcome: Literal["created", "reinforced", "conflict", "refused"]
    id: str | None = None
    queued: bool = False
    # What it conflicts with or comes near, so that the writer can correct or confirm instead.
    similar: tuple[Memory, ...] = ()
    error: str | None = None
    # Says so if it was stored, but will be withheld.
    warning: str | None = None
    # Of a convention: how many lines match its pattern today. Reviews leave those alone.
    matching_lines: int | None = None
    # The file of the shared folder that this wrote, for you to commit.
    file: str = ""

    @classmethod
    def refusal(cls, error: Exception) -> "Stored":
        return cls(outcome="refused", error=str(error))


class Revised(msgspec.Struct, frozen=True, omit_defaults=True):
    outcome: Literal[
        "confirmed",
        "corrected",
        "conflict",
        "forgotten",
        "erased",
        "pinned",
        "unpinned",
        "restored",
        # Only for one of several. A single write raises instead.
        "refused",
        "failed",
    ]
    id: str
    warning: str | None = None
    queued: bool = False
    # Of an erasure: the stream may still hold its messages.
    pending: bool = False
    error: str | None = None
    # The file of the shared folder that this wrote or deleted, for you to commit.
    file: str = ""
    # The fact, if this approved it for the team's agents.
    approved: str | None = None


class Forgotten(msgspec.Struct, frozen=True, kw_only=True):
    """A memory of yours that someone else forgot, and the command that brings it back."""

    id: str
    fact: str
    author: str
    agent: str
    reason: str
    at: datetime
    event_id: str
    undo: str


class Fix(msgspec.Struct, frozen=True, kw_only=True):
    """A suggestion, as a correction."""

    id: str
    was: str
    fact: str
    # None in a dry run.
    result: Revised | None = None


class Fixed(msgspec.Struct, frozen=True, kw_only=True):
    # As `check` gives them, after the fixes. Those with a `review` are left.
    memories: list[Memory]
    fixes: list[Fix]
    dry_run: bool


class Renewed(msgspec.Struct, frozen=True, kw_only=True):
    ids: list[str]
    # Those that stay expired: they do not hold here, or a live memory has taken their place.
    left: list[Memory]
    dry_run: bool
    queued: bool


class Shared(msgspec.Struct, frozen=True, kw_only=True):
    """What became of the live memories when the shared folder was made."""

    folder: str
    written: list[str]
    # Those that do not hold in this checkout. Each gets its file once it is confirmed or corrected.
    left_out: list[str]


class OpenConflict(msgspec.Struct, frozen=True):
    id: str
    memories: list[Memory]
    reason: str
    raised_at: datetime


class Recalled(msgspec.Struct, frozen=True, kw_only=True):
    memories: list[Memory]
    needs_review: list[Memory]
    # Valid memories within the limit that did not fit the budget.
    left_out: int = 0
    # Memories that matched, but were not looked at because the limit was reached.
    unexamined: int = 0
    # Says so if the team's bus is away, matches have expired, or the search went by keyword.
    notice: str | None = None
    team: TeamState | None = None


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """Something that a review has to say about one line of the changed code."""

    rule: Literal[
        "sync-omission",
        "memory-outdated",
        "memory-applies",
        "memory-unreadable",
        "list-omission",
        "forbidden-pattern",
        "dead-reference",
    ]
    level: Literal["error", "warning", "note"]
    # Empty for a dead reference, whose `fact` is the line of the instruction file.
    memory: str
    path: str
    line: int
    message: str
    fact: str
    # The whole line as it should be, where that is plain.
    suggestion: str | None = None
    # Of an omission: the line that did change.
    cause: Place | None = None

    @property
    def is_omission(self) -> bool:
        return self.rule in ("sync-omission", "list-omission") and self.level != "note"


class Reviewed(msgspec.Struct, frozen=True, kw_only=True):
    """Errors come first, then warnings, then notes."""

    findings: list[Finding]
    # Sync rules that the change suggests. `learn --diff` stores them.
    proposals: list[Draft]
    # What `fix` has put right. These are no longer among the findings.
    fixed: list[Finding]
    base: str
    files: int


class Linted(msgspec.Struct, frozen=True, kw_only=True):
    findings: list[Finding]
    # The instruction files that were read, and how many names in them the repository has or had.
    files: list[str]
    names: int
    # Says so if something could not be checked, as in a shallow clone.
    notice: str | None = None


class NodeStatus(msgspec.Struct, frozen=True):
    pid: int
    version: str


class BusStatus(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    # A team's server is no process of ours.
    pid: int | None
    subject: str
    credentials: str
    stream: str
    principal: str
    version: str
    # For a team's bus: all its servers, and the certificate that theirs come from.
    urls: tuple[str, ...] = ()
    ca: str | None = None
    inbox_prefix: str = ""


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    repo: str
    node: NodeStatus
    bus: BusStatus
    view: ViewStatus
    # The name under which this repository stored memories before a rename, until they are moved.
    former_name: str | None
    # The bus that a committed file names, while the repository has joined none.
    suggested_bus: str | None = None


class LogLine(msgspec.Struct, frozen=True, kw_only=True):
    """A message of the log, and what the view made of it."""

    position: int
    recorded_at: datetime
    author: str
    subject: str
    # applied, undone, repeat, unknown, set-aside, or erased until it is deleted.
    disposition: str
    problem: str | None
    event: dict[str, Any] | None
    # The start of a message that was set aside, with secrets masked.
    text: str | None


class SessionBehind(msgspec.Struct, frozen=True, kw_only=True):
    """A session that made a commit, or edits that are in it."""

    id: str
    agent: str
    author: str
    # Whether it ran the commit itself.
    committed: bool
    # What it had been told by then, as that read at the time. `status` is today's.
    memories: list[Memory]


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    sessions: list[SessionBehind]
    commit: str


class Copied(msgspec.Struct, frozen=True):
    """A backup, or a restore."""

    events: int
    path: str
    # Of a restore: how many of them the log lacked.
    published: int | None = None


class Exposure(msgspec.Struct, frozen=True):
    """A memory whose anchors hold something of lines that nobody cited."""

    id: str
    paths: tuple[str, ...]
    # What is readable of those lines. The rest is hashes.
    words: tuple[str, ...]


class Scrubbed(msgspec.Struct, frozen=True):
    memories: list[Exposure]
    dry_run: bool
    # The stream may still hold the old messages.
    pending: bool = False


class UndoStep(msgspec.Struct, frozen=True, kw_only=True):
    # A new memory is forgotten, or kept because others stand behind it. Any other write is undone.
    action: Literal["forget", "keep", "undo"]
    event_id: str
    type: str
    recorded_at: datetime
    memory_id: str | None
    fact: str | None


class Undone(msgspec.Struct, frozen=True, kw_only=True):
    steps: list[UndoStep]
    dry_run: bool
    queued: bool = False
    # Not among the steps: their writes that arrived in that time but claim an earlier one, and
    # whatever waits in this machine's outbox.
    backdated: int = 0
    unsent: int = 0
    # The files of the shared folder that it changed.
    files: list[str] = []


class Joined(msgspec.Struct, frozen=True, kw_only=True):
    repo: str
    url: str
    principal: str
    may_write: bool
    # Memories of this machine that were published now, and that the team still lacks.
    shared: int
    unshared: int


class Left(msgspec.Struct, frozen=True, kw_only=True):
    repo: str
    url: str
    # Events that were brought to the local log: writes that never arrived and the memories that
    # they change, or with `keep` all.
    events: int
    # Where the team's log was saved, because its bus was out of reach.
    backup: str | None = None
    # What queued corrections said of memories that stay behind, as the right to read them is gone.
    stranded: tuple[str, ...] = ()


class OutboxWrite(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    type: str
    memory_id: str | None
    fact: str | None
    queued_at: datetime
    refusal: str | None


class OutboxStatus(msgspec.Struct, frozen=True):
    queued: list[OutboxWrite]
    refused: list[OutboxWrite]
