"""Find the memories whose cited code has moved into a file from another.

The view knows a memory by the paths that it cites, so it cannot propose one for the file where its
code is now. Each checkout keeps a list of such moves. It is brought up to date only when HEAD has
moved or a file in hand has changed, and then only for the cited files that have changed.

Code that was edited as it moved may be `missing`, with no known place. Its memory is proposed for
any file of the same type that has nearly all of its words.
"""

import asyncio
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from zlib import crc32

import msgspec
from msgspec.structs import replace

from lorebus.base.files import keep, kept
from lorebus.checkout.anchors import Tree, cited_text, is_plain_path, locate
from lorebus.checkout.baseline import is_unedited
from lorebus.checkout.edit_watch import CLOCK_TICK_NS, changed_ns
from lorebus.domain.citation import Citation
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, Revision
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.lookup import ListCitedPaths
from lorebus.node_api.questions.search import Match, Search

# For all of one update's searches of the whole tree.
SEARCH_SECONDS = 3.0
FILES_A_QUESTION = 100
MATCHES_A_QUESTION = 5_000
SHARE_OF_WORDS = 0.75
# Fewer words than this are too common to go by, unless one is a name such as MAX_ITEMS.
MIN_PLAIN_WORDS = 6
MAX_READ_BYTES = 2**20

_WORD = re.compile(rb"[A-Za-z_]\w{3,}")
_NAME = re.compile(rb"[A-Za-z]_[A-Za-z]|[a-z][A-Z]|[A-Z]{4}")


class Move(msgspec.Struct, frozen=True, array_like=True):
    memory_id: str
    cited: str
    # Empty if it is missing. Then it has the checksums of its words.
    present: str
    words: frozenset[int] = frozenset()


class Moves(msgspec.Struct, frozen=True):
    """The moves in one checkout, and its state when they were found."""

    found: list[Move] = []
    head: str | None = None
    at_ns: int = 0
    gone: set[str] = set()


# One update a checkout at a time. A hook that gives up leaves it running, and the next joins it.
_updates: dict[tuple[asyncio.AbstractEventLoop, Path], asyncio.Task[Moves]] = {}


async def moved_into(workspace: Workspace, here: Inspection, search: Search) -> list[Match]:
    """Return the matches whose code now lies in the search's paths, which they do not cite."""
    if not (arrived := await arrivals(workspace, here, search.paths)):
        return []
    ids, cited = {each.memory_id for each in arrived}, {each.cited for each in arrived}
    found = await workspace.view.ask(replace(search, paths=tuple(cited), limit=MATCHES_A_QUESTION))
    return [each for each in found.matches if each.entry.memory.id in ids]


async def arrivals(workspace: Workspace, here: Inspection, paths: Sequence[str]) -> list[Move]:
    if not paths or workspace.repository.is_personal:
        return []
    moves = await _current_moves(workspace, here.history.head, paths)
    arrived = [each for each in moves.found if _is_within(each.present, paths)]
    if missing := [each for each in moves.found if each.words]:
        arrived += await asyncio.to_thread(list, _resembling(here.tree, missing, paths))
    return arrived


async def _current_moves(workspace: Workspace, head: str | None, paths: Sequence[str]) -> Moves:
    file = workspace.home.cache / "moves" / derived_id(workspace.repo, workspace.checkout.id)
    root, key = workspace.checkout.root, (asyncio.get_running_loop(), file)
    while running := _updates.get(key):
        await asyncio.wait([running])
    moves = kept(file, Moves) or Moves()
    if moves.head == head and all((_changed_ns(root, p) or 0) < moves.at_ns for p in paths):
        return moves
    update = _updates[key] = asyncio.create_task(_update(workspace, moves, head, file))
    update.add_done_callback(lambda _: _updates.pop(key))
    return await asyncio.shield(update)


async def _update(workspace: Workspace, last: Moves, head: str | None, file: Path) -> Moves:
    moves = await _updated(workspace, last, head)
    keep(file, moves)
    return moves


async def _updated(workspace: Workspace, last: Moves, head: str | None) -> Moves:
    at_ns, root = time.time_ns() - CLOCK_TICK_NS, workspace.checkout.root
    cited = await workspace.view.ask(ListCitedPaths(workspace.repo))
    known = (each.present for each in last.found if each.present)
    times = {path: _changed_ns(root, path) for path in {*cited, *known}}
    gone = {path for path, ns in times.items() if ns is None}
    changed = {path for path, ns in times.items() if (ns or 0) >= last.at_ns} | (gone - last.gone)
    changed |= {each.cited for each in last.found if each.present in changed}
    found = [each for each in last.found if each.cited not in changed]
    here, paths = Inspection(workspace, SEARCH_SECONDS), sorted(changed)
    for start in range(0, len(paths), FILES_A_QUESTION):
        some = tuple(paths[start : start + FILES_A_QUESTION])
        search = Search(workspace.repo, workspace.now(), paths=some, limit=MATCHES_A_QUESTION)
        matches = (await workspace.view.ask(search)).matches
        found += await asyncio.to_thread(set, _moves_of(here, search, matches))
    return Moves(found, head, at_ns, gone)


def _moves_of(here: Inspection, search: Search, matches: Sequence[Match]) -> Iterator[Move]:
    here.expect(each.entry for each in matches)
    for memory in (each.entry.memory for each in matches):
        for citation in _may_have_moved(here, live_revisions(memory, search.now)):
            if citation.path in search.paths:
                located = locate(here.tree, citation)
                if located.place.path != citation.path:
                    yield Move(memory.id, citation.path, located.place.path)
                elif located.status == "missing" and (words := _telling(cited_text(citation))):
                    yield Move(memory.id, citation.path, "", words)


def _may_have_moved(here: Inspection, revisions: Iterable[Revision]) -> Iterator[Citation]:
    checkout = here.history.checkout
    for revision in revisions:
        # An imported rule follows its file by other means.
        if revision.origin == INSTRUCTION or here.vouching.is_in_place(revision):
            continue
        for each in here.vouching.anchored(revision)[0].current_evidence:
            is_ours = each.checkout == checkout.id
            if each.anchored and not (is_ours and is_newer_than_its_files(checkout.root, revision)):
                yield from () if is_unedited(here.tree, here.history, each) else each.citations


def is_newer_than_its_files(root: Path, revision: Revision) -> bool:
    """Whether it cites files, and none of them has changed here since it was written."""
    written_ns = revision.created_at.timestamp() * 10**9 - CLOCK_TICK_NS
    times = [_changed_ns(root, path) for each in revision.current_evidence for path in each.paths]
    is_sound = bool(times) and written_ns < time.time_ns()
    return is_sound and all(each and each < written_ns for each in times)


def _telling(text: str) -> frozenset[int]:
    words = set(_WORD.findall(text.encode()))
    tells = len(words) >= MIN_PLAIN_WORDS or any(map(_NAME.search, words))
    return frozenset(map(crc32, words) if tells else ())


def _resembling(tree: Tree, missing: Sequence[Move], paths: Sequence[str]) -> Iterator[Move]:
    for path in paths:
        suffix = PurePosixPath(path).suffix
        akin = [each for each in missing if PurePosixPath(each.cited).suffix == suffix]
        if akin and isinstance(data := tree.read(path, MAX_READ_BYTES), bytes):
            words = set(map(crc32, set(_WORD.findall(data))))
            yield from (m for m in akin if len(m.words & words) >= SHARE_OF_WORDS * len(m.words))


def _changed_ns(root: Path, path: str) -> int | None:
    """As `changed_ns`, but 0 for a path that leaves the checkout, which anyone may publish."""
    return changed_ns(root, path) if is_plain_path(path) else 0


def _is_within(path: str, given: Sequence[str]) -> bool:
    return bool(path) and any(f"{path}/".startswith(f"{each}/") for each in given)
