"""Rewrite the memories whose anchors hold something of lines that nobody cited.

A stored message cannot be edited. So each such memory's events are published again without that,
with their authors and times, and the originals are erased. A copy's id is the original's with a
suffix, so the old id still finds it. The copies go first: a run that is cut short loses nothing.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from lorebus.checkout.anchors import capture, shared_value
from lorebus.checkout.examination import examine
from lorebus.domain.anchor import uncited_words
from lorebus.domain.citation import Citation
from lorebus.domain.events import Citing, MemoryErased, memory_id_of, memory_ids_of
from lorebus.domain.ids import copy_id
from lorebus.errors import Refused
from lorebus.features.history.backup import require_rights
from lorebus.log.codec import Outgoing, Unknown, encode, trimmed_event, type_name
from lorebus.memory.known import KnownMemories
from lorebus.memory.raw_log import Original, originals_of, pages, write_all
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.log import CompleteErasures, LogFilter
from lorebus.results import Exposure, Scrubbed

_CITING = LogFilter(types=("memory-created", "memory-corrected", "memory-verified"))
_COUNTING = LogFilter(dispositions=("applied", "unknown"))
_ID_FIELDS = {
    *("id", "memory_id", "other_memory_id", "revision_id", "other_revision_id"),
    *("evidence_id", "replaces", "keep"),
}


async def scrub(workspace: Workspace, *, dry_run: bool) -> Scrubbed:
    exposures = await _exposures(workspace)
    if dry_run or not exposures:
        return Scrubbed(exposures, dry_run)
    memory_ids = _with_merged({each.id for each in exposures}, await KnownMemories.of(workspace))
    originals = [
        each
        async for rows in pages(workspace, _COUNTING)
        for each in originals_of([row.message for row in rows], workspace.repo)
        if not memory_ids.isdisjoint(_about(each))
    ]
    try:
        await require_rights(workspace, {each.message.author for each in originals})
    except Refused as refusal:
        raise Refused(
            "Rewriting keeps each event's author, which takes the operator's login. Nothing was "
            "changed.\nAsk the operator to run `lorebus scrub`, as they would a restore."
        ) from refusal
    new_ids = {each: copy_id(each) for each in (*memory_ids, *(e.event.id for e in originals))}
    tombstones = [
        encode(MemoryErased(**workspace.stamp(None).fields(), memory_id=each))
        for each in sorted(memory_ids)
    ]
    here = Inspection(workspace) if workspace.repository.history() else None
    copies = await asyncio.to_thread(lambda: [_copy(each, new_ids, here) for each in originals])
    await write_all(workspace, workspace.bus, copies)
    await write_all(workspace, workspace.bus, tombstones)
    erasures = await workspace.view.ask(CompleteErasures(workspace.repo))
    return Scrubbed(exposures, dry_run, pending=erasures.pending > 0)


async def _exposures(workspace: Workspace) -> list[Exposure]:
    """Find them in the log, since the state keeps neither all evidence nor what was undone."""
    cited: dict[str, list[Citation]] = {}
    async for rows in pages(workspace, _CITING):
        exposing = [r.message for r in rows if trimmed_event(r.message.data) != r.message.data]
        for event in (each.event for each in originals_of(exposing, workspace.repo)):
            if isinstance(event, Citing):
                citations = (each for each in event.citations if isinstance(each, Citation))
                cited.setdefault(str(memory_id_of(event)), []).extend(citations)
    return [
        Exposure(
            memory_id,
            paths=tuple(dict.fromkeys(each.path for each in citations)),
            words=tuple(dict.fromkeys(w for each in citations for w in uncited_words(each.anchor))),
        )
        for memory_id, citations in cited.items()
    ]


def _with_merged(memory_ids: set[str], known: KnownMemories) -> set[str]:
    """Add the memories that merged into these, since one merges only into an earlier one."""
    found, copies = set(memory_ids), set(map(copy_id, memory_ids))
    for memory in sorted(known.memories, key=lambda each: each.ordinal):
        if memory.merged_into and memory.merged_into.memory_id in found and memory.id not in copies:
            found.add(memory.id)
            copies.add(copy_id(memory.id))
    return found


def _about(original: Original) -> Iterator[str]:
    event = original.event
    if isinstance(event, Unknown):
        yield event.about or ""
    elif not isinstance(event, MemoryErased):
        yield from memory_ids_of(event)


def _copy(original: Original, new_ids: Mapping[str, str], here: Inspection | None) -> Outgoing:
    message, trimmed = original.message, trimmed_event(original.message.data)
    fields = _renamed(msgspec.json.decode(trimmed), new_ids)
    if here and trimmed != message.data and isinstance(original.event, Citing):
        fields["citations"] = _captured_anew(original.event, here) or fields["citations"]
    data, author = msgspec.json.encode(fields), message.author
    return Outgoing(fields["id"], type_name(original.event), data, message.dated_ns, author)


def _captured_anew(event: Citing, here: Inspection) -> tuple[Citation, ...] | None:
    """Return whole new anchors if the lines are as they were. A trimmed anchor knows less."""
    cited = [each for each in event.citations if isinstance(each, Citation) and each.anchor]
    if len(cited) < len(event.citations):
        return None
    located, value = examine(here.tree, cited, "", search=False).located, shared_value(cited)
    with suppress(Refused):
        if all(each.holds and each.status == "intact" and each.value == value for each in located):
            return capture(here.tree, [each.place for each in located], sync=value is not None)
    return None


def _renamed(value: Any, new_ids: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {k: _renamed(v, new_ids) if k in _ID_FIELDS else v for k, v in value.items()}
    if isinstance(value, list):
        return [_renamed(each, new_ids) for each in value]
    return new_ids.get(value, value) if isinstance(value, str) else value
