"""The search index of one repository. Each revision is a document; a memory ranks as its best."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebus.domain.expiry import Activity, is_lasting
from lorebus.domain.overlay import NO_OVERLAY, Overlay
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision, RevisionRef, Selection
from lorebus.domain.tags import tag_keys
from lorebus.language.prompts import Prompt, identifiers_in
from lorebus.language.references import paths_in
from lorebus.language.words import index_terms, query_words
from lorebus.node_api.questions.search import Explanation, Search
from lorebus_services.search import ranking
from lorebus_services.search.indexes import KeywordIndex, Mask, PlaceIndex, Scores, VectorIndex
from lorebus_services.search.models.embedding import Vectors
from lorebus_services.search.query import Query

MAX_EMBEDDED_PATHS = 3
MAX_OVERLAYS = 16
# Of the cited code, in which identifiers are looked for.
MAX_CODE_CHARS = 600

_DEAD = -math.inf
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class _Laid(NamedTuple):
    overlay: Overlay
    documents: NDArray[np.intp]
    # For each document so far, whether the overlay decides if its memory is here.
    decided: "array[int]"


class SearchIndex:
    def __init__(self) -> None:
        self.refs: list[RevisionRef] = []
        # The text of each document that has no vector yet.
        self.unembedded: dict[int, str] = {}
        self._keywords, self._places = KeywordIndex(), PlaceIndex()
        self._memory_ids: set[str] = set()
        self._newest_document: dict[str, int] = {}
        self._vectors: VectorIndex | None = None
        self._documents: dict[str, tuple[int, object]] = {}
        self._laid: dict[int, _Laid] = {}
        self._unlogged: dict[object, int] = {}
        # As `_renewed`, but infinite for what never expires, and `_DEAD` for what is gone.
        self._lives_from, self._renewed, self._pinned = array("d"), array("d"), array("B")
        self._dated, self._newest = array("d"), _DEAD
        self._roles = array("B")
        self._labelled: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._witnesses, self._uses, self._embedded = array("f"), array("f"), array("B")

    def lay(self, overlay: Overlay) -> None:
        """Give each revision of a checkout's shared folder a document, if it has none."""
        if overlay is NO_OVERLAY or id(overlay) in self._laid:
            return
        if len(self._laid) >= MAX_OVERLAYS:
            del self._laid[next(iter(self._laid))]
        given = overlay.given.values()
        documents = [self._filed(memory, each) for memory in given for each in memory.revisions]
        self._laid[id(overlay)] = _Laid(overlay, np.array(documents, np.intp), array("B"))

    def knows(self, memory_id: str) -> bool:
        return memory_id in self._memory_ids

    def update(self, memory: MemoryState) -> None:
        self._memory_ids.add(memory.id)
        for revision in memory.revisions:
            if revision.id in self._documents:
                self._lives_from[self._documents[revision.id][0]] = _DEAD
            if not (memory.forgotten or memory.merged_into or revision.retired):
                document = self._document(memory, revision)
                self._renewed[document] = renewed = revision.renewed_at.timestamp()
                self._lives_from[document] = math.inf if is_lasting(memory, revision) else renewed
                self._pinned[document] = memory.is_lasting
                self._witnesses[document] = len(revision.witnesses)
                self._uses[document] = revision.uses
                self._roles[document] = ranking.role_of(memory, revision)

    def drop(self, revision_id: str) -> None:
        """Forget a revision. If `update` brings it again, it gets a new document."""
        if known := self._documents.pop(revision_id, None):
            self._lives_from[known[0]] = _DEAD
            self._laid.clear()
            for each in [n for n in self.unembedded if self.refs[n].revision_id == revision_id]:
                del self.unembedded[each]

    def set_vectors(self, document: int, vectors: Vectors) -> None:
        if self.unembedded.pop(document, None) is not None:
            self._vectors = self._vectors or VectorIndex(vectors.shape[1])
            self._vectors.add(document, vectors)
            self._embedded[document] = True

    def cosines(self, queries: Vectors) -> Vectors:
        if self._vectors is None:
            return np.zeros((len(queries), len(self.refs)), np.float32)
        return self._vectors.cosines(queries, len(self.refs))

    def cosines_among(self, memory_ids: Sequence[str]) -> Vectors:
        """Return the cosines between memories, or NaN for one that has no vector."""
        found = np.full((len(memory_ids), len(memory_ids)), np.nan, np.float32)
        documents = [self._newest_document.get(each, -1) for each in memory_ids]
        rows = [at for at, each in enumerate(documents) if each >= 0 and self._embedded[each]]
        if self._vectors and rows:
            found[np.ix_(rows, rows)] = self._vectors.among([documents[at] for at in rows])
        return found

    def cited_paths(self) -> list[str]:
        return self._places.paths()

    def live(self, activity: Activity, now: datetime, overlay: Overlay = NO_OVERLAY) -> Mask:
        live = np.array(self._lives_from) > activity.expired_if_renewed_by(now).timestamp()
        if laid := self._laid.get(id(overlay)):
            live &= ~self._decided(laid)
            live[laid.documents] = True
        return live

    def expired(self, live: Mask, overlay: Overlay = NO_OVERLAY) -> Mask:
        expired = (np.array(self._lives_from) > _DEAD) & ~live
        return expired & ~self._decided(laid) if (laid := self._laid.get(id(overlay))) else expired

    def _decided(self, laid: _Laid) -> Mask:
        new = self.refs[len(laid.decided) :]
        laid.decided.extend(laid.overlay.decides(each.memory_id) for each in new)
        return np.array(laid.decided, np.bool_)

    def _filed(self, memory: MemoryState, revision: Revision) -> int:
        """Return the log's document for a file's revision if that fits, or else one of its own."""
        cited = tuple(path for each in revision.evidence for path in each.paths)
        document, indexed = self._documents.get(revision.id, (0, None))
        ref = RevisionRef(memory.id, revision.id)
        is_logged = indexed == (cited, revision.tags) and self.refs[document] == ref
        if is_logged and self._pinned[document] == memory.pinned:
            return document
        key = ref, revision.text_key, cited, revision.tags, memory.pinned
        if (own := self._unlogged.get(key)) is None:
            own = self._unlogged[key] = self._add(memory, revision, cited)
            self._lives_from[own], self._pinned[own] = _DEAD, memory.pinned
            self._renewed[own] = revision.renewed_at.timestamp()
        return own

    def shares(self, text: str, live: Mask) -> Scores:
        """Return the share of the text's words that each document holds."""
        return self._keywords.match(query_words(text), live)[1]

    def has_any_since(self, since: datetime | None) -> bool:
        return bool(self.refs) and (since is None or self._newest >= since.timestamp())

    def search(
        self, search: Search, query: Query, live: Mask, cosines: Scores | None
    ) -> tuple[dict[str, Explanation], int]:
        """Return the best of the live memories, and how many documents passed the floor."""
        relevance, has_enough_words = self._relevance(search, query, live, cosines)
        floors = ranking.floors(
            search.floor, int(live.sum()), len(query.words), is_prompt=bool(query.prompt)
        )
        live = live & self._selected(search.selection)
        is_open = not (search.query or search.paths)
        if query.prompt and not search.paths:
            is_close = relevance.total() >= ranking.PROMPT_FLOOR_FOR_A_FILES_RULE
            live &= (np.array(self._roles) > ranking.Role.RULE_OF_A_FILE) | is_close
        if search.is_unasked and search.paths and not search.query:
            live &= relevance.files > 0
        elif not is_open:
            live &= ranking.passes_floor(relevance, live, *floors) | has_enough_words
        if search.is_briefing:
            live &= np.array(self._roles) >= ranking.Role.ENFORCED
        elif search.is_unasked and not search.paths:
            live &= np.array(self._roles) != ranking.Role.LEARNT_RULE
        documents = np.flatnonzero(live)
        relevance, trust = relevance.of(documents), self._trust(documents, search)
        scores = trust.factor() if is_open else relevance.total() * trust.factor()
        if search.is_briefing:
            scores = scores + np.array(self._roles)[documents]
        best: dict[str, Explanation] = {}
        for at in descending(scores, 2 * search.limit):
            if (memory_id := self.refs[documents[at]].memory_id) not in best:
                best[memory_id] = ranking.explain(float(scores[at]), relevance, trust, at)
            if len(best) == search.limit:
                break
        return best, len(documents)

    def _relevance(
        self, search: Search, query: Query, live: Mask, cosines: Scores | None
    ) -> tuple[ranking.Relevance, Mask]:
        """Return each document's relevance, and which have enough words to do without a vector."""
        words, memories = query.words, int(np.count_nonzero(live))
        meaning = np.zeros(len(live), np.float32) if cosines is None else cosines
        if query.prompt:
            holders = (self._keywords.holders(word, live) for word in words)
            words = [
                w for w, n in zip(words, holders, strict=True) if not ranking.is_common(n, memories)
            ]
            meaning = ranking.less_common_meaning(meaning, live)
        bm25, share = self._keywords.match(words, live)
        # A prompt such as "continue" is no request for the memories that have the word.
        has_all_words = (share == 1) & (not search.is_unasked)
        nearness = self._nearness(search, query.prompt, live)
        least = ranking.least_share(
            len(words), is_prompt=bool(query.prompt), is_foreign=query.is_unread
        )
        is_read = np.array(self._embedded, np.bool_) & (cosines is not None and not query.is_unread)
        has_enough_words = ~is_read & (share >= np.float32(least))
        return ranking.relevance_of(meaning, bm25, has_all_words, nearness), has_enough_words

    def _selected(self, selection: Selection) -> Mask:
        selected = np.ones(len(self.refs), np.bool_)
        if selection.since:
            selected &= np.array(self._dated) >= selection.since.timestamp()
        if selection.until:
            selected &= np.array(self._dated) <= selection.until.timestamp()
        if selection.kinds:
            selected &= self._with_any(("kind", kind) for kind in selection.kinds)
        for tag in tag_keys(selection.tags):
            selected &= self._with_any([("tag", tag)])
        return selected

    def _with_any(self, labels: Iterable[tuple[str, str]]) -> Mask:
        found = np.zeros(len(self.refs), np.bool_)
        for label in labels:
            found[self._labelled.get(label, [])] = True
        return found

    def _trust(self, documents: NDArray[np.intp], search: Search) -> ranking.Trust:
        """Weigh the documents by age, witnesses, pins and use.

        Use counts only with no query, or what was served once would be served ever after.
        Age counts from the newest, so that the order holds still while nothing happens.
        """
        renewed = np.array(self._dated if search.is_briefing else self._renewed)[documents]
        counts_use = not (search.query or search.paths or search.is_briefing)
        ages = renewed.max(initial=_DEAD) - renewed
        if search.is_unasked and search.paths:  # Equal rules come in the order of their import.
            ages[self._with_any([("origin", INSTRUCTION)])[documents]] = 0
        return ranking.trust_of(
            age_seconds=ages,
            witnesses=np.array(self._witnesses)[documents],
            pinned=np.array(self._pinned, np.bool_)[documents],
            uses=np.array(self._uses)[documents] * counts_use,
        )

    def _nearness(self, search: Search, prompt: Prompt | None, live: Mask) -> Scores:
        nearness = np.zeros(len(self.refs), np.float32)
        for weight, named in self._named(search.query, prompt):
            if rivals := np.count_nonzero(live[named]) if prompt else 1:
                nearness[named] = np.maximum(nearness[named], weight / math.sqrt(rivals))
        for day in _DAY.findall(search.query):
            nearness[self._labelled.get(("day", day), [])] = ranking.NAMES_ITS_DAY
        for path in search.paths:
            nearness[self._places.covering(path) + self._places.naming(path)] = ranking.COVERS_PATH
        if search.is_unasked and search.paths:
            is_rule = self._with_any([("origin", INSTRUCTION)])
            nearness[is_rule & (nearness == ranking.COVERS_PATH)] = ranking.RULE_COVERS_PATH
        for path in search.paths:
            nearness[self._places.citing(path)] = ranking.CITES_PATH
        return nearness

    def _named(self, text: str, prompt: Prompt | None) -> Iterator[tuple[float, list[int]]]:
        """For each file, line and identifier in the text, yield a weight and its documents."""
        yield from ((ranking.NAMES_ITS_FILE, each) for each in self._places.named_in(text))
        for place in prompt.places if prompt else ():
            yield ranking.NAMES_ITS_LINE, self._places.citing_line(*place)
        for identifier in prompt.identifiers if prompt else ():
            yield ranking.NAMES_ITS_IDENTIFIER, self._keywords.naming(identifier)

    def _document(self, memory: MemoryState, revision: Revision) -> int:
        """Return a revision's document. It is added anew when its files or tags have changed."""
        cited = tuple(dict.fromkeys(path for each in revision.evidence for path in each.paths))
        document, indexed = self._documents.get(revision.id, (0, None))
        if indexed != (cited, revision.tags):
            document = self._add(memory, revision, cited)
            self._documents[revision.id] = document, (cited, revision.tags)
        return document

    def _add(self, memory: MemoryState, revision: Revision, cited: tuple[str, ...]) -> int:
        """Add a document. Its text is read first, so a failure leaves all columns equally long."""
        words = (revision.subject, revision.fact, revision.reason)
        day = f"{revision.happened_at:%Y-%m-%d %B %A}" if revision.happened_at else ""
        terms = index_terms("\n".join((*words, *revision.tags, *cited, day)))
        is_by_names = not cited or revision.origin == INSTRUCTION
        named = paths_in(revision.fact) if is_by_names else []
        citations = [each for evidence in revision.current_evidence for each in evidence.citations]
        code = "\n".join(each.anchor.text for each in citations if each.anchor)
        in_code = identifiers_in(code[:MAX_CODE_CHARS])
        dated, document = revision.dated.timestamp(), len(self.refs)
        self.refs.append(RevisionRef(memory.id, revision.id))
        for column in (self._lives_from, self._renewed, self._witnesses, self._uses):
            column.append(0)
        self._embedded.append(False)
        self._pinned.append(False)
        self._roles.append(ranking.role_of(memory, revision))
        self._dated.append(dated)
        self._keywords.add(terms, in_code)
        self._newest = max(self._newest, dated)
        for label in {("kind", revision.kind), *(("tag", t) for t in tag_keys(revision.tags))}:
            self._labelled[label].append(document)
        if revision.origin == INSTRUCTION:
            self._labelled["origin", INSTRUCTION].append(document)
        if day:
            self._labelled["day", day.split()[0]].append(document)
        self.unembedded[document] = text_of(*words, cited)
        self._places.add(document, cited, revision.paths, named)
        self._places.add_lines(document, citations)
        self._newest_document[memory.id] = document
        return document


def text_of(subject: str, fact: str, reason: str, cited: Sequence[str]) -> str:
    """Return the text that is embedded for a revision."""
    topic = f"{subject}:" if subject else ""
    return " ".join(filter(None, (topic, fact, reason, *cited[:MAX_EMBEDDED_PATHS])))


def descending(scores: NDArray[np.floating], likely: int) -> Iterator[int]:
    """Yield positions, best first. All are sorted only if more than `likely` are taken."""
    if likely < len(scores):
        is_top = scores >= np.partition(scores, -likely)[-likely]
        groups = [is_top, ~is_top]
    else:
        groups = [np.ones(len(scores), np.bool_)]
    for group in groups:
        positions = np.flatnonzero(group)
        yield from map(int, positions[np.argsort(-scores[positions], kind="stable")])
