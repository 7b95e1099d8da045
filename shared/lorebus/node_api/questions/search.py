"""Questions that go by meaning: search, and how near two facts are."""

from datetime import datetime

import msgspec

from lorebus.domain.citation import Place
from lorebus.domain.commands import Neighbour, Relation, Statement
from lorebus.domain.events import Kind
from lorebus.domain.state import Entry, Revision, RevisionRef, Selection
from lorebus.node_api.protocol import Question
from lorebus.node_api.questions.status import SyncStatus

# What a briefing's notice has if there is no embedding model.
KEYWORD_ONLY = "Recall goes by keyword only"
# What a notice has if the query seems to be in a language that the embedding model cannot read.
ONLY_ENGLISH = (
    "The embedding model reads only English. Ask in the words of the memories, or set `model` in "
    "lorebus's config.toml to a multilingual one."
)


class Explanation(msgspec.Struct, frozen=True):
    """A score's parts: the sum of the next four, times one plus the sum of the last four."""

    score: float
    meaning: float
    keywords: float
    all_words: float
    files: float
    recency: float
    confirmations: float
    pinned: float
    use: float


class Alike(msgspec.Struct, frozen=True):
    """A memory that may say the same as a match. Without vectors it has no cosine."""

    memory_id: str
    fact: str
    paths: tuple[str, ...]
    cosine: float | None


class Match(msgspec.Struct, frozen=True):
    entry: Entry
    explanation: Explanation
    # The other memories in its open conflicts.
    rivals: list[Entry]
    # In an unasked search, among the better matches and what the reader was told.
    alike: tuple[Alike, ...] = ()


class Found(msgspec.Struct, frozen=True):
    matches: list[Match]
    # Says so if the search could not go by meaning.
    notice: str | None
    # How many revisions passed the floor, within the limit or not.
    total: int
    sync: SyncStatus = SyncStatus()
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
    # Rank by what use does not change, so that the order holds still.
    is_briefing: bool = False
    overlay: str = ""
    # Nobody asked: the query is a prompt, and the reader has been `told` these memories.
    is_unasked: bool = False
    told: tuple[str, ...] = ()
    # The reader's prompt, whose words order what is about the paths if there is no query.
    task: str = ""


class WarmUp(Question[None], frozen=True, tag="prepare"):
    """Start to embed new memories, without waiting for it."""

    repo: str


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    """A fact to compare with the stored ones."""

    fact: str
    subject: str
    reason: str
    places: tuple[Place, ...]
    paths: tuple[str, ...]
    kind: Kind
    forbid: str
    text_key: str
    # Set once it is stored itself.
    stored: RevisionRef | None
    wants_similar: bool

    @classmethod
    def of(
        cls,
        said: Statement | Revision,
        places: tuple[Place, ...],
        stored: RevisionRef | None = None,
        *,
        wants_similar: bool = False,
    ) -> "Probe":
        return cls(
            fact=said.fact,
            subject=said.subject,
            reason=said.reason,
            places=places,
            paths=said.paths,
            kind=said.kind,
            forbid=said.forbid,
            text_key=said.text_key,
            stored=stored,
            wants_similar=wants_similar,
        )

    @classmethod
    def of_stored(cls, memory_id: str, revision: Revision) -> "Probe":
        return cls.of(revision, revision.places, RevisionRef(memory_id, revision.id))


class Related(msgspec.Struct, frozen=True):
    entry: Entry
    revision_id: str
    kind: Relation
    why: str = ""

    @property
    def neighbour(self) -> Neighbour:
        memory = self.entry.memory
        revision = memory.revision(self.revision_id)
        assert revision
        return Neighbour(memory=memory, revision=revision, relation=self.kind, why=self.why)


class Comparison(msgspec.Struct, frozen=True):
    # For each probe, the live memories that it is near to, nearest first.
    related: list[list[Related]]
    # How far the log had been read.
    position: int


class Compare(Question[Comparison], frozen=True, tag="compare"):
    """Find what each fact restates, contradicts or comes near.

    Where a live memory has the same words, or a stored fact was merged into one, that is all.
    """

    repo: str
    now: datetime
    probes: tuple[Probe, ...]
    overlay: str = ""


class Cosines(Question[list[float] | None], frozen=True, tag="cosines"):
    """How near in meaning a text is to each of some others. None without a model."""

    text: str
    others: tuple[str, ...]
