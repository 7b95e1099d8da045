"""Which live memories a fact restates, contradicts or comes near. Writers decide what follows."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from lorebus.domain.ledger import Ledger
from lorebus.domain.state import Side
from lorebus.meaning.relating import Claim, relate
from lorebus.view.questions import Probe, Progress, Relate, Related
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.model.model import LoadedModel
from lorebus_services.projector.search.index import SearchIndex, descending, text_of
from lorebus_services.projector.search.keywords import Mask, Scores
from lorebus_services.projector.search.searcher import BACKLOG_WAIT_SECONDS, Searcher

MAX_NEIGHBOURS = 8
MIN_NEARNESS = 0.25
PROBES_PER_STEP = 32


async def related(
    searcher: Searcher, fold: Fold, question: Relate, progress: Progress
) -> list[list[Related]]:
    index = await searcher.index_of(fold, progress)
    model = await searcher.embed(progress, wait_seconds=BACKLOG_WAIT_SECONDS)
    found: list[list[Related]] = []
    for start in range(0, len(question.probes), PROBES_PER_STEP):
        probes = question.probes[start : start + PROBES_PER_STEP]
        found += await _relate_all(index, fold.ledger, model, probes, question.now)
        await asyncio.sleep(0)
    return found


async def _relate_all(
    index: SearchIndex,
    ledger: Ledger,
    model: LoadedModel | None,
    probes: Sequence[Probe],
    now: datetime,
) -> list[list[Related]]:
    nearness = await _nearness(index, model, probes, now)
    live = index.live(now)
    near = [
        list(islice(_neighbours(index, ledger, probe, row, live), MAX_NEIGHBOURS))
        for probe, row in zip(probes, nearness, strict=True)
    ]
    pairs = [(p.fact, r.fact) for p, sides in zip(probes, near, strict=True) for _, r in sides]
    cosines = dict(zip(pairs, await model.cosines(pairs), strict=True)) if model and pairs else {}
    return [
        list(_judged(ledger, probe, sides, cosines, now))
        for probe, sides in zip(probes, near, strict=True)
    ]


async def _nearness(
    index: SearchIndex, model: LoadedModel | None, probes: Sequence[Probe], now: datetime
) -> Sequence[Scores]:
    if model is None:
        return [index.shares(probe.fact, index.live(now)) for probe in probes]
    cited = (list(dict.fromkeys(place.path for place in probe.places)) for probe in probes)
    texts = [text_of(p.subject, p.fact, p.reason, c) for p, c in zip(probes, cited, strict=True)]
    firsts = np.stack([vectors[0] for vectors in await model.vectors(texts)])
    rows = list(model.calibrated(index.cosines(firsts)))
    if waiting := list(index.unembedded):
        for probe, row in zip(probes, rows, strict=True):
            row[waiting] = index.shares(probe.fact, index.live(now))[waiting]
    return rows


def _neighbours(
    index: SearchIndex, ledger: Ledger, probe: Probe, nearness: Scores, live: Mask
) -> Iterator[Side]:
    """Of two memories, the later one's writer compares them."""
    own = ledger.memories.get(probe.memory_id or "")
    is_first_revision = own is not None and len(own.revisions) == 1
    documents = np.flatnonzero(live & (nearness >= MIN_NEARNESS))
    for at in descending(nearness[documents], 4 * MAX_NEIGHBOURS):
        side = ledger.find(index.refs[documents[at]])
        is_later = side and own and is_first_revision and side[0].ordinal > own.ordinal
        if side and side[0] is not own and not is_later:
            yield side


def _judged(
    ledger: Ledger,
    probe: Probe,
    sides: list[Side],
    cosines: dict[tuple[str, str], float],
    now: datetime,
) -> Iterator[Related]:
    new = Claim(probe.fact, probe.subject, probe.places, probe.paths)
    for memory, revision in sides:
        stored = Claim(revision.fact, revision.subject, revision.places, revision.paths)
        kind, why = relate(stored, new, cosines.get((probe.fact, revision.fact)))
        if kind != "distinct" and (probe.wants_similar or kind != "similar"):
            yield Related(ledger.entry(memory, now), revision.id, kind, why)
