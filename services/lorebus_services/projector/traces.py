"""Remove what the projector has derived from erased memories, besides the live view."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import suppress

from lorebus.base.home import Home
from lorebus.domain.state import Revision
from lorebus.log.subjects import repo_key
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.view_file import ViewFile
from lorebus_services.search.index import text_of
from lorebus_services.search.models.embedding import erase_vectors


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


def remove_copies(home: Home, view: ViewFile, repo: str) -> None:
    """Blocking."""
    shutil.rmtree(home.snapshots, ignore_errors=True)
    for answers in (home.llm_cache / repo_key(repo)).glob("*/answers"):
        shutil.rmtree(answers, ignore_errors=True)
    for pattern in ("until-*", "damaged"):
        for path in home.views.glob(f"{view.path.stem}.{pattern}"):
            with suppress(OSError):  # What is being written is dropped by its writer.
                path.unlink()
