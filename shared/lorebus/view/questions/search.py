"""Questions that go by meaning: search, and how near two facts are."""

from datetime import datetime
from typing import Literal

import msgspec

from lorebus.domain.citation import Place
from lorebus.domain.events import Kind
from lorebus.domain.selection import Selection
from lorebus.domain.state import Entry, Revision, RevisionRef
from lorebus.view.questions.asking import Question
from lorebus.view.questions.status import Standing


class Explanation(msgspec.Struct, frozen=True):
    """The score is the sum of the next four, times one plus the sum of the last four."""

    score: float
    meaning: float
    keywords: float
    all_words: float
    files: float
    recency: float
    confirmations: float
    pinned: float
    use: float


class Match(msgspec.Struct, frozen=True):
    entry: Entry
    explanation: Explanation
    # The other memories in its open conflicts.
    rivals: list[Entry]


class Found(msgspec.Struct, frozen=True):
    matches: list[Match]
    # Says so if the search could not go by meaning.
    notice: str | None
    # How many revisions passed the floor, within the limit or not.
    total: int
    standing: Standing = Standing()
    # How many more would have been among the matches, had they not expired.
    expired: int = 0


class Search(Question[Found], frozen=True, tag="search"):
    """Live memories that bear on the query or the paths, best first."""

    repo: str
    now: datetime
    query: str = ""
    paths: tuple[str, ...] = ()
    limit: int = 10
    floor: float | None = None
    selection: Selection = Selection()
    # Rank by what use does not change.
    steady: bool = False


class Prepare(Question[None], frozen=True, tag="prepare"):
    """Start to embed new memories, without waiting for it."""

    repo: str


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    """A fact to compare with the stored ones. It has an id once it is stored itself."""

    fact: str
    subject: str
    reason: str
    places: tuple[Place, ...]
    paths: tuple[str, ...]
    kind: Kind = "semantic"
    memory_id: str | None = None
    wants_similar: bool = False

    @classmethod
    def of(
        cls, memory_id: str | None, revision: Revision, *, wants_similar: bool = False
    ) -> "Probe":
        return cls(
            fact=revision.fact,
            subject=revision.subject,
            reason=revision.reason,
            places=revision.places,
            paths=revision.paths,
            kind=revision.kind,
            memory_id=memory_id,
            wants_similar=wants_similar,
        )


class Related(msgspec.Struct, frozen=True):
    entry: Entry
    revision_id: str
    kind: Literal["duplicate", "conflict", "similar"]
    why: str

    @property
    def ref(self) -> RevisionRef:
        return RevisionRef(self.entry.memory.id, self.revision_id)


class Relate(Question[list[list[Related]]], frozen=True, tag="relate"):
    """For each probe, the live memories that it is near to, nearest first."""

    repo: str
    now: datetime
    probes: tuple[Probe, ...]
    # Whoever has just had another answer need not have the bus asked for news again.
    follows_up: bool = False


class Foresee(Question[None], frozen=True, tag="foresee"):
    """Start to embed what comparing these will take, without waiting for it."""

    probes: tuple[Probe, ...]


class Cosines(Question[list[float] | None], frozen=True, tag="cosines"):
    """How near in meaning a text is to each of some others. None without a model."""

    text: str
    others: tuple[str, ...]
