"""Events, told in a few words each."""

from datetime import datetime
from typing import Any

import msgspec

from lorebus.plurals import count
from lorebus.results import LogLine

_TOLD = {
    "memory-created": ("Stored", "new"),
    "memory-corrected": ("Corrected", "new"),
    "memory-pinned": ("Pinned", "quiet"),
    "memory-forgotten": ("Forgotten", "gone"),
    "memory-erased": ("Erased", "gone"),
    "memory-merged": ("Merged", "quiet"),
    "conflict-raised": ("Conflict raised", "warn"),
    "conflict-resolved": ("Conflict resolved", "good"),
    "briefing-given": ("Briefed", "quiet"),
    "events-undone": ("Undid", "gone"),
}
_CAUSES = {
    "confirmed": ("Confirmed", "good"),
    "restated": ("Restated", "good"),
    "used": ("Used", "quiet"),
    "checked": ("Found valid", "good"),
    "anchored": ("Anchored", "quiet"),
}
TYPES = ("memory-verified", *_TOLD)
CHANGES = tuple(each for each in _TOLD if each != "briefing-given")


class Happening(msgspec.Struct, kw_only=True):
    position: int
    at: datetime
    verb: str
    tone: str
    author: str
    agent: str
    memory_id: str
    other_memory_id: str
    revision_id: str
    # The fact that it brought, or else what it has to say.
    text: str
    branch: str
    commit: str
    is_undone: bool
    times: int = 1


def told(line: LogLine) -> Happening:
    """An event of a later version may hold anything, under any name."""
    event = line.event or {}

    def field(name: str) -> str:
        return value if isinstance(value := event.get(name), str) else ""

    verb, tone = _verb(event)
    own_id = field("id") if field("type") == "memory-created" else ""
    return Happening(
        position=line.position,
        at=line.recorded_at,
        verb=verb,
        tone=tone,
        author=line.author,
        agent=field("agent") or "unknown",
        memory_id=field("memory_id") or own_id,
        other_memory_id=field("other_memory_id"),
        revision_id=field("revision_id"),
        text=field("fact") or field("wording") or field("reason") or _counted(event),
        branch=field("branch"),
        commit=field("commit"),
        is_undone=line.disposition == "undone",
    )


def with_uses_folded(happenings: list[Happening]) -> list[Happening]:
    """Newest first. A run of uses is one line, which names the latest."""
    folded: list[Happening] = []
    for each in happenings:
        if folded and each.verb == folded[-1].verb == "Used":
            folded[-1].times += 1
        else:
            folded.append(each)
    return folded


def _verb(event: dict[str, Any]) -> tuple[str, str]:
    kind = str(event.get("type"))
    if kind == "memory-verified":
        cause = str(event.get("cause", "confirmed"))
        holds = event.get("holds", True)
        return _CAUSES.get(cause, (cause, "quiet")) if holds else ("Went stale", "bad")
    if kind == "memory-pinned" and event.get("pinned") is False:
        return "Unpinned", "quiet"
    return _TOLD.get(kind, (kind, "quiet"))


def _counted(event: dict[str, Any]) -> str:
    for name, noun in (("memory_ids", "memory"), ("event_ids", "event")):
        if isinstance(ids := event.get(name), list):
            return count(len(ids), noun)
    return ""
