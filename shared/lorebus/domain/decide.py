"""Turn a command into events, or refuse it.

Events that several checkouts would each publish have derived ids, so the log applies one.
"""

from collections.abc import Sequence
from typing import Any, assert_never

from msgspec.structs import asdict

from lorebus.domain import commands
from lorebus.domain.commands import Command, PairCommand, Stamp
from lorebus.domain.events import (
    BriefingGiven,
    ConflictRaised,
    ConflictResolved,
    Event,
    MemoryCorrected,
    MemoryCreated,
    MemoryForgotten,
    MemoryMerged,
    MemoryPinned,
    MemoryVerified,
    PairEvent,
    Replaced,
)
from lorebus.domain.ids import conflict_id, derived_id
from lorebus.domain.state import MemoryState, Revision, RevisionRef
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
        compared=command.compared,
    )


def decide(command: Command, memory: MemoryState, stamp: Stamp) -> list[Event]:  # noqa: C901
    if memory.forgotten and isinstance(command, commands.Forget):
        return []
    if memory.forgotten:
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
        case commands.Renew(revision=revision):
            return [_verified("renewed", memory, revision, stamp)]
        case commands.ShareCheck() | commands.ShareAnchor():
            return [_share(command, memory, stamp)]
        case _:
            assert_never(command)


def decide_briefing(memory_ids: Sequence[str], stamp: Stamp) -> BriefingGiven:
    return BriefingGiven(**_envelope(stamp), memory_ids=tuple(dict.fromkeys(memory_ids)))


def decide_pair(command: PairCommand, stamp: Stamp) -> PairEvent:
    match command:
        case commands.Merge(later=later, earlier=earlier):
            event_id = derived_id("merged", later.revision_id, earlier.revision_id)
            return MemoryMerged(**_envelope(stamp, id=event_id), **_pairing(later, earlier))
        case commands.RaiseConflict(later=later, earlier=earlier, reason=reason):
            envelope = _envelope(stamp, id=conflict_id(later.revision_id, earlier.revision_id))
            return ConflictRaised(**envelope, **_pairing(later, earlier), reason=reason)
        case commands.Resolve(conflict=conflict, keep=keep):
            kept = tuple(side.revision_id for side in keep)
            return ConflictResolved(**_envelope(stamp), **_pairing(*conflict.sides), keep=kept)
        case _:
            assert_never(command)


def _pairing(one: RevisionRef, other: RevisionRef) -> dict[str, Any]:
    return asdict(one) | {f"other_{name}": value for name, value in asdict(other).items()}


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
        wording=None if command.statement.fact == command.revision.fact else command.statement.fact,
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
        compared=True,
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
