"""Take back what one author, agent or session wrote, by new events. Nothing leaves the log."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lorebus.domain.events import (
    Event,
    EventsUndone,
    MemoryCorrected,
    MemoryCreated,
    MemoryErased,
    MemoryForgotten,
    MemoryVerified,
    Pairing,
    SessionEvent,
    Stating,
    memory_id_of,
    memory_ids_of,
)
from lorebus.domain.state import FOLDER_AGENT, MemoryState
from lorebus.draft import checked_text
from lorebus.errors import Refused
from lorebus.features.history.why import revision_meant
from lorebus.language.secrets import mask_secrets
from lorebus.limits import MAX_REASON_CHARS, MAX_UNDONE_PER_EVENT
from lorebus.log.codec import LogEntry, Unknown, encode, log_entry
from lorebus.memory.raw_log import checked_filter, pages
from lorebus.memory.shared_folder.sync import FollowedMemories
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.log import LogFilter
from lorebus.node_api.questions.lookup import ListFamilies
from lorebus.results import Undone, UndoStep

Write = tuple[LogEntry, Event]

_STATEMENTS = ("memory-corrected", "memory-verified")


async def undo(workspace: Workspace, whose: LogFilter, reason: str, *, dry_run: bool) -> Undone:
    if not (whose.authors or whose.agents or whose.sessions):
        raise Refused("Undo takes back what someone wrote.\nName an author, an agent or a session.")
    reason = checked_text("reason", reason, MAX_REASON_CHARS)
    whose = replace(await checked_filter(workspace, whose), dispositions=("applied",))
    writes = await _writes(workspace, whose)
    arrived = await _writes(workspace, replace(whose, by_arrival=True))
    backdated = len({event.id for _, event in arrived} - {event.id for _, event in writes})
    if any(isinstance(event, EventsUndone) for _, event in writes):
        writes = _without_own_undoing(
            writes, await _writes(workspace, replace(whose, dispositions=("undone",)))
        )
    ids = {memory_id for _, event in writes if (memory_id := memory_id_of(event))}
    memories = {m.id: m for m in await workspace.view.ask(ListFamilies(workspace.repo, tuple(ids)))}
    adopted = await _adopted(workspace, writes, memories)
    steps = list(_steps(writes, memories, adopted))
    unsent = len(workspace.member_folder.outbox.asked_for())
    plan = Undone(steps=steps, dry_run=True, backdated=backdated, unsent=unsent)
    if dry_run:
        return plan
    published = await workspace.publish([encode(e) for e in _events(workspace, steps, reason)])
    if workspace.folder:
        undone = {each.event_id for each in steps if each.action == "undo"}
        events = [event for _, event in writes if event.id in undone]
        await workspace.folder.restore(
            (each for event in events for each in memory_ids_of(event)),
            [e.replaces for e in events if isinstance(e, MemoryCorrected) and e.replaces],
        )
    files = sorted(workspace.folder.changed.values()) if workspace.folder else []
    return replace(plan, dry_run=False, queued=published.is_queued, files=files)


async def _writes(workspace: Workspace, wanted: LogFilter) -> list[Write]:
    """List the writes. What a member only read in the shared folder is not theirs."""
    found, filed = [], FollowedMemories(workspace).ids(older_too=True)
    async for rows in pages(workspace, wanted):
        for entry in filter(None, (log_entry(row.message, workspace.repo) for row in rows)):
            if isinstance(event := entry.event, Unknown) or not _is_a_write(event):
                continue
            if event.agent != FOLDER_AGENT or memory_id_of(event) not in filed:
                found.append((entry, event))
    return found


def _without_own_undoing(writes: list[Write], undone: list[Write]) -> list[Write]:
    """Leave out undoings of their own writes, or a second undo would bring those back."""
    own = {event.id for _, event in undone}
    return [
        w for w in writes if not (isinstance(w[1], EventsUndone) and own.issuperset(w[1].event_ids))
    ]


def _is_a_write(event: Event) -> bool:
    """Tell a write from a use, a check that passed, or an erasure, which cannot be taken back."""
    if isinstance(event, MemoryVerified):
        return event.cause in ("confirmed", "restated") or not event.holds
    return not isinstance(event, SessionEvent | MemoryErased)


async def _adopted(
    workspace: Workspace, writes: list[Write], memories: dict[str, MemoryState]
) -> set[str]:
    """Return the memories that someone else has since corrected, or stated in their own right."""
    theirs = {event.id for _, event in writes}
    created = {str(memory_id_of(e)) for _, e in writes if isinstance(e, MemoryCreated)}
    adopted = {
        m.merged_into.memory_id for m in memories.values() if m.merged_into and m.id not in created
    }
    if created:
        later = LogFilter(types=_STATEMENTS, memory_ids=tuple(created), dispositions=("applied",))
        others = (event for _, event in await _writes(workspace, later) if event.id not in theirs)
        adopted.update(str(memory_id_of(event)) for event in others if _says_it_anew(event))
    return adopted


def _says_it_anew(event: Event) -> bool:
    is_restated = isinstance(event, MemoryVerified) and event.cause == "restated"
    return is_restated or isinstance(event, MemoryCorrected)


def _steps(
    writes: list[Write], memories: dict[str, MemoryState], adopted: set[str]
) -> Iterator[UndoStep]:
    # Their own memories go whole, so what they did to those afterwards needs no undoing.
    settled: set[str | None] = set()
    for entry, event in writes:
        memory = memories.get(memory_id_of(event) or "")
        step = UndoStep(
            action="undo",
            event_id=event.id,
            type=entry.type,
            recorded_at=entry.recorded_at,
            memory_id=memory_id_of(event),
            fact=_fact(event, memory),
        )
        if isinstance(event, MemoryCreated) and memory and not memory.merged_into:
            is_kept = memory.id in adopted
            settled.update([] if is_kept else [memory.id])
            if not memory.forgotten:
                yield replace(step, action="keep" if is_kept else "forget")
        elif step.memory_id not in settled or isinstance(event, Pairing):
            yield step


def _fact(event: Event, memory: MemoryState | None) -> str | None:
    """Return the words that the event was about, which a correction may since have replaced."""
    if isinstance(event, Stating):
        return mask_secrets(event.fact)
    named = getattr(event, "revision_id", None)
    return mask_secrets(revision_meant(memory, named, event.at).fact) if memory else None


def _events(workspace: Workspace, steps: Sequence[UndoStep], reason: str) -> Iterator[Event]:
    undone = [each.event_id for each in steps if each.action == "undo"]
    for start in range(0, len(undone), MAX_UNDONE_PER_EVENT):
        ids = tuple(undone[start : start + MAX_UNDONE_PER_EVENT])
        yield EventsUndone(**workspace.stamp(None).fields(), event_ids=ids, reason=reason)
    for step in steps:
        if step.action == "forget":
            stamp = workspace.stamp(None).fields()
            yield MemoryForgotten(**stamp, memory_id=str(step.memory_id), reason=reason)
