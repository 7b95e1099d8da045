"""What each tool does, and what it says back. Answers are plain text, which every client reads."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, cast

from lorebus.base.times import read_time
from lorebus.checkout.conventions import matching_today
from lorebus.checkout.verifier import SERVED
from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus.results import Finding, Memory, Recalled, Revised, Stored
from lorebus.working import Context, Excerpt, Line, WorkingMemory
from lorebus_services.agents import framing, working_context
from lorebus_services.agents.framing import joined
from lorebus_services.agents.reviews import Reviews

CLOSING_BYTES = 500
FRAME_BYTES = framing.MAX_BYTES - CLOSING_BYTES
# Each line of an excerpt has its number and two marks.
NUMBER_BYTES = 20
EXCERPT_BYTES = FRAME_BYTES - CLOSING_BYTES
# The list of other tasks comes after what the session has in hand.
NAMES_BYTES = 1_000
MAX_LISTED_TASKS = 50

_EXPIRED = "Expired tasks, which are deleted in time unless you save under their name:"

DEFAULT_LIMIT = 10
MAX_LIMIT = 50

_FINDINGS = {
    "error": "Errors, to mend before you commit:",
    "warning": "Warnings:",
    "note": "Memories that apply:",
}
_PROPOSED = "One replacement was made in several files. If that is a rule, store it with sync:"
_CHECKED = "Checked against the code just now, best first:"
_PROMOTING = "confirm_memory with a `scope` makes it last."
_QUEUED = "The bus is out of reach, so it waits on this machine until that is back."
_HOW_TO_LOAD = "`lorebus task` lists all."
_MEMORY_ID = re.compile(r"[0-9a-f]{8,20}")
# Ids come with commas, as a list, or as JSON in a string.
_BETWEEN_IDS = re.compile(r"""[\s,;"'\[\]]+""")
# Messages are written for the command line. What a person is to run stays as it is.
_FOR_AGENTS = (
    (
        re.compile(r"(?<!run )(?<!runs )(?<!`)`?lorebus (confirm|correct|forget)\b`?"),
        r"\1_memory",
    ),
    (re.compile(r"`lorebus remember`"), "store_memory"),
    (re.compile(r"`lorebus list (?:--all|--scope session)`"), "recall_memories"),
    (re.compile(r"`lorebus promote`"), "confirm_memory and a `scope`"),
    (re.compile(r"`lorebus (?:task|offload --list)`"), "load_task_state with no arguments"),
    (re.compile(r"--cite\b"), "`citations`"),
)


async def call(lore: Lore, name: str, arguments: dict[str, Any], reviews: Reviews) -> str:
    if name in _WORKING_CALLS:
        return await asyncio.to_thread(_WORKING_CALLS[name], lore.working, **arguments)
    if name in _REVIEWING_CALLS:
        return await _REVIEWING_CALLS[name](lore, reviews, **arguments)
    return await _CALLS[name](lore, **arguments)


def for_agents(message: str) -> str:
    for pattern, replacement in _FOR_AGENTS:
        message = pattern.sub(replacement, message)
    return message


async def _store(
    lore: Lore, fact: str, scope: str = "repo", happened_at: str = "", **details: Any
) -> str:
    details["kind"] = details.get("kind", "episodic" if happened_at else "semantic").lower()
    when = _time("happened_at", happened_at)
    stored = await lore.remember(fact, scope=_scope(scope), happened_at=when, **details)
    return joined(_stored(stored, _scope(scope)), _to_commit(stored.file))


def _scope(given: str) -> Scope:
    """Normalise a scope: Copilot says "repository". The library refuses what is no scope."""
    given = given.strip().lower()
    return cast(Scope, "repo" if given == "repository" else given)


def _time(field: str, text: str) -> datetime | None:
    try:
        return read_time(text, datetime.now(UTC), as_end=field == "until") if text else None
    except Refused as refusal:
        raise Refused(f"`{field}`: {refusal}") from None


def _outcome(stored: Stored, scope: Scope) -> str:
    if scope == "session":
        return f"Noted, with id {stored.id}, until this session ends. {_PROMOTING}"
    if stored.outcome == "reinforced" and not stored.queued:
        return f"Already known, with id {stored.id}. It was renewed."
    clash = ", but it conflicts with what is known" if stored.outcome == "conflict" else ""
    if stored.queued:
        return f"Queued, with id {stored.id}{clash}. {_QUEUED}"
    reach = " It follows this user into every repository." if scope == "user" else ""
    return f"Stored, with id {stored.id}{clash}.{reach}"


def _stored(stored: Stored, scope: Scope) -> str:
    advice = {
        "created": "These are near. If one says the same, forget yours and confirm that one:",
        "reinforced": "It is in other words. If yours mean something else, correct it:",
        "conflict": "Check the code, then call forget_memory or correct_memory on the wrong one:",
    }[stored.outcome]
    frame = framing.Frame(FRAME_BYTES)
    for memory in stored.similar:
        frame.add(advice, _in_full(memory))
    matching = "" if stored.matching_lines is None else matching_today(stored.matching_lines)
    return joined(_outcome(stored, scope), matching, _warning(stored.warning), frame)


async def _recall(
    lore: Lore,
    reviews: Reviews,
    query: str = "",
    paths: Sequence[str] = (),
    limit: int = DEFAULT_LIMIT,
    kind: str = "",
    tags: Sequence[str] = (),
    since: str = "",
    until: str = "",
    needs_review: bool = False,
) -> str:
    frame = framing.Frame(FRAME_BYTES)
    if _MEMORY_ID.fullmatch(query.strip()):
        with suppress(Refused):  # Then it was a commit, or some other hash.
            frame.add("That memory:", _in_full(await lore.get(query)), even_if_too_large=True)
            return str(frame)
    if needs_review and not any((query, paths, kind, tags, since, until)):
        return _to_review([each for each in await lore.check() if each.review], reviews)
    found = await lore.recall(
        query,
        paths=paths,
        limit=DEFAULT_LIMIT if needs_review else min(max(limit, 1), MAX_LIMIT),
        kinds=cast(list[Kind], kind.lower().replace(",", " ").split()),
        tags=tags,
        since=_time("since", since),
        until=_time("until", until),
        thorough=True,
        record=not needs_review,
    )
    return _to_review(found.needs_review, reviews) if needs_review else _recalled(found, reviews)


def _recalled(found: Recalled, reviews: Reviews) -> str:
    frame, waiting = framing.Frame(FRAME_BYTES), len(found.needs_review)
    items = [(framing.heading_of(each, _CHECKED), framing.served(each)) for each in found.memories]
    # The best is given however large, or a long procedure could never be read.
    shown = sum(frame.add(*each, even_if_too_large=True) for each in items[:1])
    for memory in filter(reviews.is_new, found.needs_review):
        if reviews.slots and reviews.show(frame, memory):
            waiting -= 1
    shown += sum(frame.add(*each) for each in items[1:])
    reviews.note_settled(each.id for each in found.memories)
    left_out = len(found.memories) - shown + found.left_out + found.unexamined
    return joined(
        "" if found.memories else "No valid memory matches.",
        framing.inert(found.notice or ""),
        frame,
        f"Also withheld: {waiting}. Add needs_review=true to list them." if waiting else "",
        framing.more_note(left_out, "Raise the limit, or narrow the query."),
    )


def _to_review(memories: Sequence[Memory], reviews: Reviews) -> str:
    """List as many as fit. Those not yet shown lead, so that the next call goes on."""
    frame = framing.Frame(FRAME_BYTES)
    shown = sum(reviews.show(frame, m) for m in sorted(memories, key=reviews.is_new, reverse=True))
    unseen = sum(map(reviews.is_new, memories))
    rest = f"Call again for the {unseen} that you have not seen." if unseen else ""
    said = f"Memories that need a look: {len(memories)}."
    return joined(
        said,
        frame,
        rest or framing.more_note(len(memories) - shown, "Settle these, and call again."),
    )


async def _review(lore: Lore, base: str | None = None) -> str:
    reviewed = await lore.review(base=base)
    frame = framing.Frame(FRAME_BYTES)
    shown = _add_findings(frame, reviewed.findings)
    for draft in reviewed.proposals:
        frame.add(_PROPOSED, framing.proposal(draft))
    errors = sum(each.level == "error" for each in reviewed.findings)
    summary = f"Changed files: {reviewed.files}. Errors: {errors}."
    return joined(
        summary,
        frame,
        framing.more_note(len(reviewed.findings) - shown, "`lorebus review` lists all."),
    )


def _add_findings(frame: framing.Frame, findings: Sequence[Finding]) -> int:
    """Add each memory's fact once, with its places under it. Return how many findings fitted."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for each in findings:
        groups.setdefault((_FINDINGS[each.level], each.memory or each.fact), []).append(each)
    shown = 0
    for (heading, _), (first, *rest) in groups.items():
        if frame.add(heading, framing.finding(first)):
            shown += 1 + sum(frame.add(heading, framing.finding(f, with_fact=False)) for f in rest)
    return shown


async def _confirm(lore: Lore, reviews: Reviews, id: str, scope: str = "", **details: Any) -> str:
    id, *others = [each for each in dict.fromkeys(_BETWEEN_IDS.split(id)) if each] or [id]
    if others and details.get("citations"):
        raise Refused("`citations` belong to one memory.\nConfirm that one in a call of its own.")
    if others:
        return _confirmed(await lore.confirm_each([id, *others]), reviews)
    note = await asyncio.to_thread(lore.working.find_note, id)
    if note and scope:
        return _stored(await lore.promote(id, scope=_scope(scope), **details), _scope(scope))
    return _confirmed([await lore.confirm(id, **details)], reviews)


def _confirmed(results: Sequence[Revised], reviews: Reviews) -> str:
    """Give each outcome. It is an error only if none was confirmed."""
    reviews.note_settled(each.id for each in results if not each.error)
    said = "\n".join(map(_revised, results))
    if all(each.error for each in results):
        raise Refused(said)
    return said


async def _correct(lore: Lore, id: str, fact: str, **details: Any) -> str:
    return _revised(await lore.correct(id, fact, **details))


async def _forget(lore: Lore, id: str, **details: Any) -> str:
    return _revised(await lore.forget(id, **details))


def _revised(revised: Revised) -> str:
    if revised.error:
        return (
            f"Not done for {framing.inert(revised.id)}: {framing.inert(for_agents(revised.error))}"
        )
    said = f"The memory with id {revised.id} was {revised.outcome}."
    if revised.outcome == "conflict":
        said = f"The memory with id {revised.id} was corrected, but now conflicts with another."
    queued = f"That is queued. {_QUEUED}" if revised.queued else ""
    return joined(said, queued, _to_commit(revised.file), _warning(revised.warning))


def _in_full(memory: Memory) -> str:
    is_served = memory.verdict in SERVED
    return framing.served(memory) if is_served else framing.withheld(memory)


def _to_commit(file: str) -> str:
    return f"That changed {framing.inert(file)}, which belongs in your commit." if file else ""


def _warning(warning: str | None) -> str:
    return "\n".join(map(framing.inert, for_agents(warning or "").split("\n")))


def _save_task(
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
        state = working.save_task(name, **parts)
        shared = " Any agent here can pick it up by its name." if name else ""
        said.append(f"Saved, with id {state.id}. Findings so far: {len(state.findings)}.{shared}")
    if output:
        kept = working.offload(output, label=label)
        said.append(
            f"Offloaded, with pointer {kept.pointer}. load_task_state reads its {kept.lines} lines "
            "by range or search."
        )
    return "\n".join(said)


def _load_task(
    working: WorkingMemory, name: str | None = None, pointer: str = "", **window: Any
) -> str:
    window = {key: value for key, value in window.items() if value}  # Some models send all as 0.
    if pointer or window:
        window |= {"most_bytes": EXCERPT_BYTES, "size_of": _line_bytes}
        read = working.read(pointer, **window) if pointer else working.read_task(name, **window)
        return _excerpt(read)
    frame = framing.Frame(FRAME_BYTES)
    if name is None:
        return _overview(working, frame)
    if (state := working.load_task(name)) is None:
        working_context.add_names(frame, working.task_names()[:MAX_LISTED_TASKS])
        raise Refused(f"No task has that name.\n{frame or 'There is no named task yet.'}")
    working_context.restore(frame, Context(tasks=[state]), frame.room)
    return f"Picked up, with id {working.pick_up(name)}. Save under its name to go on.\n{frame}"


def _overview(working: WorkingMemory, frame: framing.Frame) -> str:
    context, names = working.context(), working.task_names()
    working_context.restore(frame, context, frame.room - NAMES_BYTES * bool(names))
    left_out = len(names) - working_context.add_names(frame, names[:MAX_LISTED_TASKS])
    for name in working.expired_task_names()[:MAX_LISTED_TASKS]:
        frame.add(_EXPIRED, f"- {framing.inert(name)}")
    none = "" if context.tasks else "This session has saved no task."
    return joined(none, frame, framing.more_note(left_out, _HOW_TO_LOAD))


def _excerpt(excerpt: Excerpt) -> str:
    frame = framing.Frame()
    for line in excerpt.lines:
        frame.add("What was kept, by line:", _numbered(line), even_if_too_large=True)
    matches = "" if excerpt.matches is None else f" Lines that match: {excerpt.matches}."
    more = ""
    if excerpt.next_start:
        offset = f" and offset={excerpt.next_offset}" if excerpt.next_offset else ""
        more = f"There is more. Go on with start={excerpt.next_start}{offset}."
    return joined(f"Lines: {excerpt.total_lines}.{matches}", frame, more)


def _numbered(line: Line) -> str:
    where = f"{line.number}, offset {line.offset}" if line.offset else line.number
    return f"  {where}: {framing.inert(line.text)}{'…' * line.is_cut}"


def _line_bytes(text: str) -> int:
    return max(framing.size_of(framing.inert(text)), len(text)) + NUMBER_BYTES


_CALLS: dict[str, Callable[..., Awaitable[str]]] = {
    "store_memory": _store,
    "review_changes": _review,
    "correct_memory": _correct,
    "forget_memory": _forget,
}
# These also take what the session has been shown for a look.
_REVIEWING_CALLS: dict[str, Callable[..., Awaitable[str]]] = {
    "recall_memories": _recall,
    "confirm_memory": _confirm,
}
# These block on files, so they run in a thread.
_WORKING_CALLS: dict[str, Callable[..., str]] = {
    "save_task_state": _save_task,
    "load_task_state": _load_task,
}
