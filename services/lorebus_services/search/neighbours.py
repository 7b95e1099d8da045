"""Which live memories a fact restates, contradicts or comes near. Writers decide what follows."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

import numpy as np
from msgspec.structs import replace

from lorebus.domain.ledger import Ledger
from lorebus.domain.state import Revision, Side
from lorebus.language.relation import Claim, Entailment, needs_entailment, relate
from lorebus.node_api.questions import Compare, Comparison, Probe, Progress, Related
from lorebus_services.projector.fold import Fold
from lorebus_services.search.index import SearchIndex, descending, text_of
from lorebus_services.search.indexes import Mask, Scores
from lorebus_services.search.models.embedding import LoadedModel
from lorebus_services.search.models.model import Model
from lorebus_services.search.searcher import BACKLOG_WAIT_SECONDS, Searcher

MAX_NEIGHBOURS = 8
MIN_NEARNESS = 0.25
PROBES_PER_STEP = 32
# The judge takes about a tenth of a second for a pair. Beyond these, the rules decide alone.
MAX_OPINIONS_PER_PROBE = 3
MAX_NEW_OPINIONS_PER_QUESTION = 32

Cosines = dict[tuple[str, str], float]


class _Hearing:
    """The share of the judge's time that one question gets."""

    def __init__(self, model: Model, progress: Progress) -> None:
        self._loader, self._progress = model.entailment, progress
        self._left = MAX_NEW_OPINIONS_PER_QUESTION

    async def opinions(
        self, probe: Probe, sides: list[Side], cosines: Cosines
    ) -> dict[str, Entailment | None]:
        """By revision id."""
        open_cases = (
            revision
            for _, revision in sides
            if not _tells_of_an_episode(probe, revision)
            and needs_entailment(
                _claim(revision), _claim(probe), cosines[probe.fact, revision.fact]
            )
        )
        heard = islice(open_cases, MAX_OPINIONS_PER_PROBE if cosines else 0)
        return {each.id: await self._opinion(each.fact, probe.fact) for each in heard}

    async def _opinion(self, stored: str, new: str) -> Entailment | None:
        if (judge := await self._loader.get(self._progress)) is None:
            return None
        if (stored, new) not in judge.known:
            if not self._left:
                return None
            self._left -= 1
        return await judge.opinion(stored, new)


async def compare(
    searcher: Searcher, fold: Fold, question: Compare, progress: Progress
) -> Comparison:
    position = fold.mark.position
    same = [_identical(fold.ledger, probe, question.now) for probe in question.probes]
    others = tuple(p for p, found in zip(question.probes, same, strict=True) if found is None)
    near = iter(await _related(searcher, fold, replace(question, probes=others), progress))
    return Comparison([next(near) if found is None else found for found in same], position)


def _identical(ledger: Ledger, probe: Probe, now: datetime) -> list[Related] | None:
    """Return the memory that says the fact already, or None if the fact has to be compared."""
    if probe.stored is None:
        side = next(ledger.saying(probe.text_key, now), None)
    else:
        own = ledger.memories.get(probe.stored.memory_id)
        if own is None:
            return []
        side = ledger.find(own.merged_into) if own.merged_into else None
    return side and [Related(ledger.entry(side[0], now), side[1].id, "identical")]


async def _related(
    searcher: Searcher, fold: Fold, question: Compare, progress: Progress
) -> list[list[Related]]:
    if not question.probes:
        return []
    index = await searcher.index_of(fold, progress)
    model = await searcher.embed(progress, wait_seconds=BACKLOG_WAIT_SECONDS)
    found: list[list[Related]] = []
    hearing = _Hearing(searcher.model, progress)
    for start in range(0, len(question.probes), PROBES_PER_STEP):
        probes = question.probes[start : start + PROBES_PER_STEP]
        found += await _relate_all(index, fold.ledger, model, hearing, probes, question.now)
        await asyncio.sleep(0)
    return found


async def _relate_all(
    index: SearchIndex,
    ledger: Ledger,
    model: LoadedModel | None,
    hearing: _Hearing,
    probes: Sequence[Probe],
    now: datetime,
) -> list[list[Related]]:
    nearness = await _nearness(index, model, probes, partial(index.live, ledger.activity, now))
    live = index.live(ledger.activity, now)
    near = [
        [
            s
            for s in islice(_neighbours(index, ledger, probe, row, live), MAX_NEIGHBOURS)
            if ledger.is_live(*s, now) and _may_matter(probe, s[1])
        ]
        for probe, row in zip(probes, nearness, strict=True)
    ]
    cosines = await _cosines(model, probes, near) if model and any(near) else {}
    return [
        list(
            _judged(
                ledger, probe, sides, cosines, await hearing.opinions(probe, sides, cosines), now
            )
        )
        for probe, sides in zip(probes, near, strict=True)
    ]


async def _cosines(model: LoadedModel, probes: Sequence[Probe], near: list[list[Side]]) -> Cosines:
    pairs = [(p.fact, r.fact) for p, sides in zip(probes, near, strict=True) for _, r in sides]
    stored = {fact for _, fact in pairs} | {probe.fact for probe in probes if probe.stored}
    return dict(zip(pairs, await model.cosines(pairs, stored=stored), strict=True))


async def _nearness(
    index: SearchIndex, model: LoadedModel | None, probes: Sequence[Probe], live: Callable[[], Mask]
) -> Sequence[Scores]:
    if model is None:
        return [index.shares(probe.fact, live()) for probe in probes]
    firsts = np.stack([vectors[0] for vectors in await model.vectors(list(map(_text, probes)))])
    rows = list(model.calibrated(index.cosines(firsts)))
    if waiting := list(index.unembedded):
        for probe, row in zip(probes, rows, strict=True):
            row[waiting] = index.shares(probe.fact, live())[waiting]
    return rows


def _text(probe: Probe) -> str:
    cited = list(dict.fromkeys(place.path for place in probe.places))
    return text_of(probe.subject, probe.fact, probe.reason, cited)


def _neighbours(
    index: SearchIndex, ledger: Ledger, probe: Probe, nearness: Scores, live: Mask
) -> Iterator[Side]:
    """Of two memories, the later one's writer compares them."""
    own = ledger.memories.get(probe.stored.memory_id) if probe.stored else None
    is_first_revision = own is not None and len(own.revisions) == 1
    documents = np.flatnonzero(live & (nearness >= MIN_NEARNESS))
    for at in descending(nearness[documents], 4 * MAX_NEIGHBOURS):
        side = ledger.find(index.refs[documents[at]])
        is_later = side and own and is_first_revision and side[0].ordinal > own.ordinal
        if side and side[0] is not own and not is_later:
            yield side


def _may_matter(probe: Probe, revision: Revision) -> bool:
    """A cosine costs an embedding, and only ever rules out. So first assume the highest."""
    if _tells_of_an_episode(probe, revision):
        return probe.wants_similar
    if probe.wants_similar or needs_entailment(_claim(revision), _claim(probe), 1.0):
        return True
    return relate(_claim(revision), _claim(probe), 1.0, None).kind in ("duplicate", "conflict")


def _judged(
    ledger: Ledger,
    probe: Probe,
    sides: list[Side],
    cosines: Cosines,
    opinions: dict[str, Entailment | None],
    now: datetime,
) -> Iterator[Related]:
    for memory, revision in sides:
        cosine, opinion = cosines.get((probe.fact, revision.fact)), opinions.get(revision.id)
        kind, why = relate(_claim(revision), _claim(probe), cosine, opinion)
        if kind != "distinct" and _must_stay_apart(probe, revision, kind):
            kind = "similar"
        if kind != "distinct" and (probe.wants_similar or kind != "similar"):
            yield Related(ledger.entry(memory, now), revision.id, kind, why)


def _tells_of_an_episode(*sides: Probe | Revision) -> bool:
    return any(each.kind == "episodic" for each in sides)


def _must_stay_apart(probe: Probe, revision: Revision, relation: str) -> bool:
    """Two things can both have happened. Steps in other words may be in another order."""
    has_steps = "procedural" in (probe.kind, revision.kind)
    return _tells_of_an_episode(probe, revision) or (has_steps and relation == "duplicate")


def _claim(said: Probe | Revision) -> Claim:
    return Claim(said.fact, said.places, said.paths)
