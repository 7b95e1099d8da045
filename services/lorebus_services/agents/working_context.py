"""Working memory as an agent gets it back: the newest of it whole, and the rest as pointers."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from lorebus.base.times import time_text
from lorebus.results import Memory
from lorebus.working import Context, Offloaded, TaskState
from lorebus_services.agents import framing
from lorebus_services.agents.framing import Frame, inert, size_of

MAX_TASKS = 3
MAX_OUTPUTS = 5
GIST_CHARS = 60
# Plans and next steps may take this share of the room. Of what is then left, notes in full take
# the second share, and pointers the rest.
TASK_SHARE = 0.6
WHOLE_SHARE = 0.65
CLOSING_BYTES = 200
MIN_PART_BYTES = 100

_TASKS = "The task in hand, as it was saved:"
_WHOLE = "Its findings and this session's notes, newest first:"
_OLDER = "Older or longer ones. load_task_state reads each by its pointer:"
_KEPT = "Put away. load_task_state reads these by pointer, with a range or a search:"
_NAMED = "Named tasks, which load_task_state picks up by name:"
_CUT = "… (cut; load_task_state with start=1 has all of it)"


class _Item(NamedTuple):
    at: datetime
    pointer: str
    text: str
    whole: str


def restore(frame: Frame, context: Context, most_bytes: int) -> None:
    floor = max(frame.room - most_bytes, 0) + CLOSING_BYTES
    kept = list(_kept(context))
    kept_bytes = sum(map(size_of, (_KEPT, *kept))) + 1 if kept else 0
    tasks = context.tasks[:MAX_TASKS]
    tasks_room = int((frame.room - floor - kept_bytes) * TASK_SHARE)
    for index, state in enumerate(tasks):
        # The one in hand gets most, and each leaves what it does not need to the next.
        shown = _task(state, tasks_room if index == len(tasks) - 1 else tasks_room * 2 // 3)
        tasks_room -= size_of(shown)
        frame.add(_TASKS, shown)
    _add_items(frame, _items(tasks, context.notes), floor + kept_bytes)
    for line in kept:
        frame.add(_KEPT, line)


def add_names(frame: Frame, names: Sequence[str]) -> int:
    """Return how many fitted."""
    return sum(frame.add(_NAMED, f"- {inert(name)}") for name in names)


def _add_items(frame: Frame, items: list[_Item], floor: int) -> None:
    fits_all = sum(size_of(each.whole) for each in items) + size_of(_WHOLE) < frame.room - floor
    room = int((frame.room - floor) * (1 if fits_all else WHOLE_SHARE))
    whole_floor, older, left_out = frame.room - room, list[_Item](), 0
    for index, item in enumerate(items):
        if frame.add(_WHOLE, item.whole, leaving=whole_floor):
            continue
        older.append(item)
        if size_of(item.whole) <= room // 2:  # One long note does not cost the next their place.
            older += items[index + 1 :]
            break
    for item in older:
        left_out += not frame.add(_OLDER, f"- [{item.pointer}] {_gist(item.text)}", leaving=floor)
    if left_out:
        frame.add(_OLDER, f"- And {left_out} more. Search the task, or use recall_memories.")


def _items(tasks: Sequence[TaskState], notes: Sequence[Memory]) -> list[_Item]:
    items = [_Item(n.created_at, n.id, n.fact, framing.served(n)) for n in notes]
    for state in tasks:
        of = f"({inert(state.name)}) " if state.name and len(tasks) > 1 else ""
        items += [
            _Item(each.at, each.pointer, each.text, f"- {of}{inert(each.text)}")
            for each in reversed(state.findings)
        ]
    return sorted(items, key=lambda each: each.at, reverse=True)


def _task(state: TaskState, room: int) -> str:
    title = f'Task "{inert(state.name)}"' if state.name else "This session's task"
    heading = f"- {title}, saved {time_text(state.saved_at)} via {inert(state.agent)}"
    room -= size_of(heading)
    plan = _part("Plan", state.plan, max(room // 2, room - size_of(inert(state.next_steps)) - 30))
    steps = _part("Next steps", state.next_steps, room - size_of(plan))
    return framing.joined(heading, plan, steps)


def _part(label: str, text: str, room: int) -> str:
    if not text:
        return ""
    start, end = f"  {label}:" + ("\n    | " if "\n" in text else " "), ""
    while text and size_of(start + inert(text) + end) > max(room, MIN_PART_BYTES):
        text, end = text[: min(len(text) * 19 // 20, max(room, 0))], _CUT
    return start + inert(text) + end


def _kept(context: Context) -> Iterator[str]:
    if context.transcript:
        yield f"- [{context.transcript}] This session's transcript, with what a summary left out"
    yield from map(_output, context.outputs[:MAX_OUTPUTS])
    if len(context.outputs) > MAX_OUTPUTS:
        yield f"- And {len(context.outputs) - MAX_OUTPUTS} older outputs"


def _output(kept: Offloaded) -> str:
    return f"- [{kept.pointer}] {_gist(kept.label) or 'An output'}, {kept.lines} lines"


def _gist(text: str) -> str:
    words = " ".join(text[: 4 * GIST_CHARS].split())
    return inert(words[:GIST_CHARS]) + "…" * (len(words) > GIST_CHARS)
