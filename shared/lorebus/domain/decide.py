"""Turn a command into events, or refuse it.

Events that several checkouts would each publish have derived ids, so the log applies one.
"""

from typing import Any, assert_never

from msgspec.structs import asdict

from lorebus.domain import commands
from lorebus.domain.commands import Command, Stamp
from lorebus.domain.events import (
    Event,
    MemoryCorrected,
    MemoryCreated,
    MemoryForgotten,
    MemoryPinned,
    MemoryVerified,
    Replaced,
)
from lorebus.domain.ids import derived_id
from lorebus.domain.state import MemoryState, Revision
from lorebus.errors import Refused


class MemoryIsForgotten(Refused):
    def __init__(self, memory_id: str) -> None:
        super().__init__(
            f"Memory {memory_id} was forgotten, and stays so.\n"
            "To bring the fact back, store it anew with `lorebus remember`."
        )


def decide_new(command: commands.Remember, stamp: Stamp) -> MemoryCreated:
    return MemoryCreated(
        **_envelope(stamp),
        **asdict(command.statement),
        **asdict(command.captured),
        memory_id=stamp.id,
        pinned=command.pin,
        mergeable=command.mergeable,
    )


def decide(command: Command, memory: MemoryState, stamp: Stamp) -> list[Event]:
    if memory.forgotten:
        if isinstance(command, commands.Forget):
            return []
        raise MemoryIsForgotten(memory.id)
    match command:
        case commands.Restate():
            return _restate(command, memory, stamp)
        case commands.Confirm(revision=revision, captured=captured, replaces=replaces):
            fields = asdict(captured)
            return [_verified("confirmed", memory, revision, stamp, replaces=replaces, **fields)]
        case commands.Correct():
            return [_correct(command, memory, stamp)]
        case commands.Pin(pinned=pinned):
            return _pin(memory, stamp, pinned=pinned)
        case commands.Forget(reason=reason):
            return [MemoryForgotten(**_envelope(stamp), memory_id=memory.id, reason=reason)]
        case commands.Use(revision=revision):
            return [_verified("used", memory, revision, stamp, id=use_id(revision, stamp))]
        case commands.ShareCheck() | commands.ShareAnchor():
            return [_share(command, memory, stamp)]
        case _:
            assert_never(command)


def use_id(revision: Revision, stamp: Stamp) -> str:
    """One use counts per agent session, or per day where there is no session."""
    occasion = stamp.session or stamp.at.date().isoformat()
    return derived_id("used", revision.id, stamp.agent, occasion)


def _envelope(stamp: Stamp, **overrides: Any) -> dict[str, Any]:
    return asdict(stamp) | overrides


def _verified(
    cause: str, memory: MemoryState, revision: Revision, stamp: Stamp, **fields: Any
) -> MemoryVerified:
    return MemoryVerified(
        **_envelope(stamp, **fields), memory_id=memory.id, revision_id=revision.id, cause=cause
    )


def _restate(command: commands.Restate, memory: MemoryState, stamp: Stamp) -> list[Event]:
    restated = _verified(
        "restated",
        memory,
        command.revision,
        stamp,
        replaces=command.replaces,
        tags=command.statement.tags,
        sync=command.statement.sync,
        **asdict(command.captured),
    )
    return [restated, *(_pin(memory, stamp, pinned=True) if command.pin else [])]


def _pin(memory: MemoryState, stamp: Stamp, *, pinned: bool) -> list[Event]:
    if memory.pinned == pinned:
        return []
    envelope = _envelope(stamp, id=derived_id("pinned", stamp.id))
    return [MemoryPinned(**envelope, memory_id=memory.id, pinned=pinned)]


def _correct(command: commands.Correct, memory: MemoryState, stamp: Stamp) -> MemoryCorrected:
    return MemoryCorrected(
        **_envelope(stamp),
        **asdict(command.statement),
        **asdict(command.captured),
        memory_id=memory.id,
        replaces=command.revision.id,
        was_wrong=command.still_held,
    )


def _share(
    command: commands.ShareCheck | commands.ShareAnchor, memory: MemoryState, stamp: Stamp
) -> MemoryVerified:
    revision, evidence_id, captured = command.revision, command.evidence_id, command.captured
    fields = asdict(captured)
    fields["replaces"] = (Replaced(evidence_id, held=True),) if captured.citations else ()
    if isinstance(command, commands.ShareAnchor):
        event_id = derived_id("anchored", revision.id, evidence_id)
        return _verified("anchored", memory, revision, stamp, id=event_id, **fields)
    finding = (memory.default_commit, captured.default_commit, command.holds, evidence_id)
    fields["id"] = derived_id("checked", revision.id, *map(str, finding))
    fields |= {"holds": command.holds, "evidence_id": evidence_id, "follows": memory.default_commit}
    return _verified("checked", memory, revision, stamp, **fields)
