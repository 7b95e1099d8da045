"""Which live memories a fact restates, contradicts or comes near. Writers decide what follows."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from lorebus.domain.overlay import NO_OVERLAY, OverlaidLedger, Overlay
from lorebus.domain.state import Revision, Side
from lorebus.language.foreign import is_foreign
from lorebus.language.relation import Claim, Entailment, Relation, needs_entailment, relate
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.search import Compare, Comparison, Probe, Related
from lorebus_services.projector.fold import Fold
from lorebus_services.search.index import SearchIndex, descending, text_of
from lorebus_services.search.indexes import Mask, Scores
from lorebus_services.search.models.embedding import LoadedModel
from lorebus_services.search.models.model import Model
from lorebus_services.search.searcher import BACKLOG_WAIT_SECONDS, Searcher

MAX_NEIGHBOURS = 8
MIN_NEARNESS = 0.25
PROBES_PER_STEP = 32
# The entailment model takes about 0.1 s for a pair. Beyond these, the rules decide alone.
MAX_OPINIONS_PER_PROBE = 3
MAX_NEW_OPINIONS_PER_QUESTION = 32

Cosines = dict[tuple[str, str], float]


def begin_comparing(model: LoadedModel | None, question: Compare) -> None:
    """Embed a single new fact at once, so that its writer reads the cited code meanwhile."""
    if model and len(question.probes) == 1 and (probe := question.probes[0]).wants_similar:
        model.begin([_text(probe), probe.fact])


async def compare(
    searcher: Searcher,
    fold: Fold,
    question: Compare,
    progress: Progress,
    overlay: Overlay = NO_OVERLAY,
) -> Comparison:
    position = fold.mark.position
    same = [
        _identical(OverlaidLedger(fold.ledger, overlay), probe, question.now)
        for probe in question.probes
    ]
    others = tuple(p for p, found in zip(question.probes, same, strict=True) if found is None)
    related: list[list[Related]] = []
    if others:
        index = await searcher.index_of(fold, progress, overlay)
        model = await searcher.embed(progress, wait_seconds=BACKLOG_WAIT_SECONDS)
        finder = _NeighbourFinder(index, model, searcher.model, question.now, progress)
        for start in range(0, len(others), PROBES_PER_STEP):
            ledger = OverlaidLedger(fold.ledger, overlay)
            related += await finder.relate_all(ledger, others[start : start + PROBES_PER_STEP])
            await asyncio.sleep(0)
    near = iter(related)
    return Comparison([next(near) if found is None else found for found in same], position)


def _identical(ledger: OverlaidLedger, probe: Probe, now: datetime) -> list[Related] | None:
    """Return the memory that says the fact already, or None if the fact has to be compared."""
    if probe.stored is None:
        side = next(ledger.saying(probe.text_key, now), None)
    else:
        own = ledger.logged.memories.get(probe.stored.memory_id)
        if own is None:
            return []
        side = ledger.find(own.merged_into) if own.merged_into else None
    return side and [Related(ledger.entry(side[0], now), side[1].id, "identical")]


class _NeighbourFinder:
    """Relate one question's facts to their neighbours, within one budget of new opinions."""

    def __init__(
        self,
        index: SearchIndex,
        embedding: LoadedModel | None,
        model: Model,
        now: datetime,
        progress: Progress,
    ) -> None:
        self._index, self._embedding, self._entailment = index, embedding, model.entailment
        self._now, self._progress = now, progress
        self._opinions_left = MAX_NEW_OPINIONS_PER_QUESTION

    async def relate_all(
        self, ledger: OverlaidLedger, probes: Sequence[Probe]
    ) -> list[list[Related]]:
        nearness = await self._nearness(ledger, probes)
        live = self._index.live(ledger.activity, self._now, ledger.overlay)
        near = [
            [
                side
                for side in islice(self._neighbours(ledger, probe, row, live), MAX_NEIGHBOURS)
                if ledger.is_live(*side, self._now) and _may_matter(probe, side[1], claim)
            ]
            for probe, claim, row in zip(probes, map(self._claim, probes), nearness, strict=True)
        ]
        pairs = [(p.fact, r.fact) for p, sides in zip(probes, near, strict=True) for _, r in sides]
        cosines: Cosines = {}
        if self._embedding and self._embedding.reads_only_english:  # All else is alike to it.
            pairs = [pair for pair in pairs if not all(map(is_foreign, pair))]
        if self._embedding and pairs:
            stored = {fact for _, fact in pairs} | {probe.fact for probe in probes if probe.stored}
            found = await self._embedding.cosines(pairs, stored=stored)
            cosines = dict(zip(pairs, found, strict=True))
        return [
            await self._relate(ledger, probe, sides, cosines)
            for probe, sides in zip(probes, near, strict=True)
        ]

    async def _nearness(self, ledger: OverlaidLedger, probes: Sequence[Probe]) -> Sequence[Scores]:
        """Score each document for each probe: by its vector, or else by the words they share."""
        index, model = self._index, self._embedding

        def shares(probe: Probe) -> Scores:
            return index.shares(probe.fact, index.live(ledger.activity, self._now, ledger.overlay))

        if model is None:
            return list(map(shares, probes))
        firsts = np.stack([vectors[0] for vectors in await model.vectors(list(map(_text, probes)))])
        rows = list(model.calibrated(index.cosines(firsts)))
        if waiting := list(index.unembedded):
            for probe, row in zip(probes, rows, strict=True):
                row[waiting] = shares(probe)[waiting]
        return rows

    def _neighbours(
        self, ledger: OverlaidLedger, probe: Probe, nearness: Scores, live: Mask
    ) -> Iterator[Side]:
        """Yield the nearest first. Later memories are left out: their own writers compare them."""
        own = ledger.logged.memories.get(probe.stored.memory_id) if probe.stored else None
        is_first_revision = own is not None and len(own.revisions) == 1
        documents = np.flatnonzero(live & (nearness >= MIN_NEARNESS))
        for at in descending(nearness[documents], 4 * MAX_NEIGHBOURS):
            side = ledger.find(self._index.refs[documents[at]])
            is_later = side and own and is_first_revision and side[0].ordinal > own.ordinal
            if side and not (own and side[0].id == own.id) and not is_later:
                yield side

    async def _relate(
        self, ledger: OverlaidLedger, probe: Probe, sides: list[Side], cosines: Cosines
    ) -> list[Related]:
        unclear = (
            each
            for _, each in sides
            if not _tells_of_an_episode(probe, each)
            and needs_entailment(
                _claim(each), _claim(probe), cosines.get((probe.fact, each.fact), 0.0)
            )
        )
        asked = islice(unclear, MAX_OPINIONS_PER_PROBE if cosines else 0)
        opinions = {each.id: await self._opinion(each.fact, probe.fact) for each in asked}
        related, claim = [], self._claim(probe)
        for memory, revision in sides:
            cosine, opinion = cosines.get((probe.fact, revision.fact)), opinions.get(revision.id)
            kind, why = _relation(probe, revision, claim, cosine, opinion)
            if kind != "distinct" and _must_stay_apart(probe, revision, kind):
                kind = "similar"
            if kind != "distinct" and (probe.wants_similar or kind != "similar"):
                related.append(Related(ledger.entry(memory, self._now), revision.id, kind, why))
        return related

    def _claim(self, probe: Probe) -> Claim:
        # A doubt is enough: it only lets two facts conflict that differ in one number.
        seems_foreign = bool(self._embedding and self._embedding.may_misread(probe.fact, margin=0))
        return _claim(probe)._replace(seems_foreign=seems_foreign)

    async def _opinion(self, stored: str, new: str) -> Entailment | None:
        if (model := await self._entailment.get(self._progress)) is None:
            return None
        if (stored, new) not in model.known:
            if not self._opinions_left:
                return None
            self._opinions_left -= 1
        return await model.opinion(stored, new)


def _text(probe: Probe) -> str:
    cited = list(dict.fromkeys(place.path for place in probe.places))
    return text_of(probe.subject, probe.fact, probe.reason, cited)


def _may_matter(probe: Probe, revision: Revision, claim: Claim) -> bool:
    """Whether it could be related at the highest cosine. A real one costs an embedding."""
    if _tells_of_an_episode(probe, revision):
        return probe.wants_similar
    if probe.wants_similar or needs_entailment(_claim(revision), _claim(probe), 1.0):
        return True
    return _relation(probe, revision, claim, 1.0, None).kind in ("duplicate", "conflict")


def _relation(
    probe: Probe, revision: Revision, claim: Claim, cosine: float | None, opinion: Entailment | None
) -> Relation:
    """Relate two facts. A rule's headings may negate it, so only values are compared without."""
    claims = _claim(revision), claim
    relation = relate(*claims, cosine, opinion)
    bare = _below_headings(revision), _below_headings(probe)
    if relation.kind in ("similar", "distinct") and (bare[0] == claims[0]) != (
        bare[1].fact == claim.fact
    ):
        without = relate(*bare, cosine, None)
        return without if without.why == "a different value" else relation
    return relation


def _below_headings(said: Probe | Revision) -> Claim:
    own = said.fact.partition(f"{said.subject}: ")[2] if said.subject else ""
    return Claim(own or said.fact, said.places, said.paths)


def _tells_of_an_episode(*sides: Probe | Revision) -> bool:
    return any(each.kind == "episodic" for each in sides)


def _must_stay_apart(probe: Probe, revision: Revision, relation: str) -> bool:
    """Whether to keep both.

    Two things can both have happened, steps may differ in order, and a memory has room for one
    pattern, in one set of files.
    """
    has_room = revision.forbid in ("", probe.forbid) and set(revision.paths) == set(probe.paths)
    if relation == "duplicate" and probe.forbid and not has_room:
        return True
    has_steps = "procedural" in (probe.kind, revision.kind)
    return _tells_of_an_episode(probe, revision) or (has_steps and relation == "duplicate")


def _claim(said: Probe | Revision) -> Claim:
    return Claim(said.fact, said.places, said.paths)
