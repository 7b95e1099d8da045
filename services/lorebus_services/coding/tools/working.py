"""What `save_task_state` and `load_task_state` do. These block, so they run in a thread."""

from collections.abc import Sequence
from typing import Any

from lorebus.errors import Refused
from lorebus.working import Context, Excerpt, Line, WorkingMemory
from lorebus_services.coding import framing, restoring

CLOSING_BYTES = 500
# Each line of an excerpt has its number and two marks.
NUMBER_BYTES = 20
EXCERPT_BYTES = framing.MAX_BYTES - 2 * CLOSING_BYTES
# The list of other tasks comes after what the session has in hand.
NAMES_BYTES = 1_000
MAX_LISTED_TASKS = 50

_EXPIRED = "Expired tasks, which are deleted in time unless you save under their name:"


def save(
    working: WorkingMemory,
    name: str | None = None,
    output: str = "",
    label: str = "",
    done: bool = False,
    **parts: Any,
) -> str:
    said = []
    if done:
        said.append(f"Finished, with id {working.finish_task(name)}. It will not be restored.")
    elif any(parts.values()) or not output:
        said.append(_saved(working, name, parts))
    if output:
        kept = working.offload(output, label=label)
        said.append(
            f"Offloaded, with pointer {kept.pointer}. load_task_state reads its {kept.lines} lines "
            "by range or search."
        )
    return "\n".join(said)


def _saved(working: WorkingMemory, name: str | None, parts: dict[str, Any]) -> str:
    state = working.save_task(name, **parts)
    shared = " Any agent here can pick it up by its name." if name else ""
    return f"Saved, with id {state.id}. Findings so far: {len(state.findings)}.{shared}"


def load(working: WorkingMemory, name: str | None = None, pointer: str = "", **window: Any) -> str:
    window = {key: value for key, value in window.items() if value}  # Some models send all as 0.
    if pointer or window:
        window |= {"most_bytes": EXCERPT_BYTES, "size_of": _line_bytes}
        read = working.read(pointer, **window) if pointer else working.read_task(name, **window)
        return _excerpt(read)
    frame = framing.Frame(framing.MAX_BYTES - CLOSING_BYTES)
    if name is None:
        return _overview(working, frame)
    if (state := working.load_task(name)) is None:
        _add_tasks(frame, working.task_names())
        raise Refused(f"No task has that name.\n{frame or 'There is no named task yet.'}")
    restoring.restore(frame, Context(tasks=[state]), frame.room)
    return f"Picked up, with id {working.pick_up(name)}. Save under its name to go on.\n{frame}"


def _overview(working: WorkingMemory, frame: framing.Frame) -> str:
    context, names = working.context(), working.task_names()
    restoring.restore(frame, context, frame.room - NAMES_BYTES * bool(names))
    left_out = _add_tasks(frame, names)
    for name in working.expired_task_names()[:MAX_LISTED_TASKS]:
        frame.add(_EXPIRED, f"- {framing.inert(name)}")
    none = "" if context.tasks else "This session has saved no task."
    return "\n".join(filter(None, (none, str(frame), framing.more_note(left_out))))


def _add_tasks(frame: framing.Frame, names: Sequence[str]) -> int:
    """Return how many did not fit."""
    return len(names) - restoring.add_names(frame, names[:MAX_LISTED_TASKS])


def _excerpt(excerpt: Excerpt) -> str:
    frame = framing.Frame()
    for line in excerpt.lines:
        frame.add("What was kept, by line:", _numbered(line), even_if_too_large=True)
    matches = "" if excerpt.matches is None else f" Lines that match: {excerpt.matches}."
    more = ""
    if excerpt.next_start:
        offset = f" and offset={excerpt.next_offset}" if excerpt.next_offset else ""
        more = f"There is more. Go on with start={excerpt.next_start}{offset}."
    return "\n".join(filter(None, (f"Lines: {excerpt.total_lines}.{matches}", str(frame), more)))


def _numbered(line: Line) -> str:
    where = f"{line.number}, offset {line.offset}" if line.offset else line.number
    return f"  {where}: {framing.inert(line.text)}{'…' * line.is_cut}"


def _line_bytes(text: str) -> int:
    return max(framing.size_of(framing.inert(text)), len(text)) + NUMBER_BYTES
