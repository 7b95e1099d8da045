"""What a writer asks for, with everything that git and the clock had to say about it."""

from datetime import datetime

import msgspec

from lorebus.domain.citation import Citation
from lorebus.domain.events import Kind, Replaced
from lorebus.domain.ids import text_key
from lorebus.domain.state import Conflict, Revision, RevisionRef


class Stamp(msgspec.Struct, frozen=True, kw_only=True):
    """Who writes, where and when. `id` is fresh, and names the first event."""

    id: str
    at: datetime
    repo: str
    agent: str
    session: str | None = None
    branch: str | None = None
    commit: str | None = None


class Statement(msgspec.Struct, frozen=True, kw_only=True):
    """A memory's own words."""

    fact: str
    subject: str = ""
    reason: str = ""
    paths: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    kind: Kind = "semantic"
    sync: bool = False
    happened_at: datetime | None = None
    origin: str = ""
    stated_at: datetime | None = None

    @property
    def text_key(self) -> str:
        return text_key(self.fact, self.paths, self.happened_at)


class Captured(msgspec.Struct, frozen=True, kw_only=True):
    """Evidence, as one checkout saw it."""

    citations: tuple[Citation, ...] = ()
    notes: tuple[str, ...] = ()
    checkout: str | None = None
    uncommitted: bool = False
    default_commit: str | None = None


class Remember(msgspec.Struct, frozen=True, kw_only=True):
    statement: Statement
    captured: Captured = Captured()
    pin: bool = False
    mergeable: bool = True
    compared: bool = True


class Restate(msgspec.Struct, frozen=True, kw_only=True):
    """Say again what a live revision says."""

    revision: Revision
    statement: Statement
    captured: Captured = Captured()
    replaces: tuple[Replaced, ...] = ()
    pin: bool = False


class Confirm(msgspec.Struct, frozen=True, kw_only=True):
    revision: Revision
    captured: Captured = Captured()
    replaces: tuple[Replaced, ...] = ()


class Correct(msgspec.Struct, frozen=True, kw_only=True):
    revision: Revision
    statement: Statement
    captured: Captured = Captured()
    still_held: bool


class Pin(msgspec.Struct, frozen=True, kw_only=True):
    pinned: bool


class Forget(msgspec.Struct, frozen=True, kw_only=True):
    reason: str = ""


class Use(msgspec.Struct, frozen=True, kw_only=True):
    """A revision was found valid for a query, a file or a diff."""

    revision: Revision


class Renew(msgspec.Struct, frozen=True, kw_only=True):
    """Bring back a revision that has expired, and still holds."""

    revision: Revision


class ShareCheck(msgspec.Struct, frozen=True, kw_only=True):
    """Tell everyone what the default branch shows. Citations in `captured` re-anchor the set."""

    revision: Revision
    evidence_id: str
    holds: bool
    captured: Captured


class ShareAnchor(msgspec.Struct, frozen=True, kw_only=True):
    """Give anchors to a set that another program published without them."""

    revision: Revision
    evidence_id: str
    captured: Captured


class Merge(msgspec.Struct, frozen=True, kw_only=True):
    later: RevisionRef
    earlier: RevisionRef


class RaiseConflict(msgspec.Struct, frozen=True, kw_only=True):
    later: RevisionRef
    earlier: RevisionRef
    reason: str


class Resolve(msgspec.Struct, frozen=True, kw_only=True):
    conflict: Conflict
    keep: tuple[RevisionRef, ...]


PairCommand = Merge | RaiseConflict | Resolve
Command = Restate | Confirm | Correct | Pin | Forget | Use | Renew | ShareCheck | ShareAnchor
