"""Remove what the projector has derived from erased memories, besides the live view."""

import asyncio
import shutil
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from lorebus.bus.subjects import repo_key
from lorebus.domain.state import Revision
from lorebus.errors import Unavailable
from lorebus.home import Home
from lorebus.view.questions import LogFilter
from lorebus_services.projector import log_reading
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.model.vector_cache import erase_vectors
from lorebus_services.projector.search.index import text_of
from lorebus_services.projector.view_file import REPLACED_SUFFIX, Damaged, ViewFile


async def remove_vectors(home: Home, fold: Fold) -> None:
    ledger = fold.logged
    erased = filter(None, map(ledger.memories.get, ledger.retractions.erased))
    if texts := {t for memory in erased for each in memory.revisions for t in _embedded(each)}:
        for path in home.cache.glob("vectors-*.sqlite"):
            await asyncio.to_thread(erase_vectors, path, texts)


def _embedded(revision: Revision) -> Iterator[str]:
    yield revision.fact
    words, cited = (revision.subject, revision.fact, revision.reason), dict[str, None]()
    yield text_of(*words, ())
    for evidence in revision.evidence:
        cited |= dict.fromkeys(evidence.paths)
        yield from (text_of(*words, evidence.paths), text_of(*words, list(cited)))


def remove_copies(home: Home, view: ViewFile, repo: str, erased: Collection[str]) -> None:
    """Blocking. The view of a replaced log may be its last copy, so it goes only if it must."""
    shutil.rmtree(home.snapshots, ignore_errors=True)
    for answers in (home.llm_cache / repo_key(repo)).glob("*/answers"):
        shutil.rmtree(answers, ignore_errors=True)
    for pattern in ("until-*", "damaged", "replaced-*"):
        for path in home.views.glob(f"{view.path.stem}.{pattern}"):
            with suppress(OSError):  # What is being written is dropped by its writer.
                path.unlink()
    replaced = view.path.with_suffix(REPLACED_SUFFIX)
    if replaced.exists() and _may_hold(replaced, repo, erased):
        ViewFile(replaced, repo).discard()


def _may_hold(path: Path, repo: str, memory_ids: Collection[str]) -> bool:
    with suppress(Damaged, Unavailable), closing(ViewFile(path, repo)) as file:
        rows = log_reading.logged(file, LogFilter(memory_ids=tuple(memory_ids)))
        return any(not each.message.subject.endswith(".memory-erased") for each in rows)
    return True
