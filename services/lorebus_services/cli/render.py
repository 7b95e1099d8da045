"""Memories and events, laid out for people."""

import textwrap
from collections.abc import Callable, Iterable, Iterator

from click import style
from msgspec.structs import asdict, replace

from lorebus.base.invocation import relayed
from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.domain.citation import Place
from lorebus.domain.events import (
    BriefingGiven,
    EventsUndone,
    MemoryVerified,
    Pairing,
    SessionReported,
    Stating,
    memory_id_of,
)
from lorebus.domain.ids import short_id
from lorebus.domain.state import FOLDER_AGENT, INSTRUCTION
from lorebus.language.secrets import mask_secrets
from lorebus.log.codec import LogEntry, Unknown
from lorebus.node_api.questions.search import Explanation
from lorebus.results import Cited, Forgotten, Memory, Revised
from lorebus_services.agents.relay.command import terminal_columns
from lorebus_services.cli.output import plain

MAX_WIDTH_CHARS = 100
MAX_SHOWN_LINES = 8
MAX_LISTED_PLACES = 6

NONE_YET = 'Store one with `lorebus remember "A fact." --cite PATH:LINE`.'

_COLOURS = {
    "valid": "green",
    "active": "green",
    "stale": "red",
    "suspect": "red",
    "missing": "red",
    "refused": "red",
    "changed": "yellow",
    "unapproved": "yellow",
    "conflict": "yellow",
    "elsewhere": "blue",
}
_DIFF_COLOURS = {"-": "red", "+": "green", " ": "bright_black"}

QUEUED = "It holds on this machine now, and goes to the team as soon as its bus is back."
_REVISED = {
    "confirmed": "Confirmed {}.",
    "corrected": "Corrected {}.",
    "conflict": "Corrected {}, but that conflicts with what is known. See `lorebus conflicts`.",
    "forgotten": "Forgot {}.",
    "erased": "Erased {}.",
    "pinned": "Pinned {}. It will not expire.",
    "unpinned": "Unpinned {}. Unless it is shared as a file, it expires after 28 days without use.",
    "restored": "Brought back {}.",
    "refused": "Refused for {}:",
    "failed": "Failed for {}:",
}


def expired_notice(number: int) -> str:
    return (
        f"{count(number, 'memory')} expired after 28 days without use. "
        "`lorebus renew` brings back those that still hold."
    )


def forgotten_notice(each: Forgotten) -> str:
    why = f" Their reason: {one_line(each.reason)}" if each.reason else ""
    return (
        f'{each.author} forgot your memory "{one_line(each.fact)}" '
        f"(via {one_line(each.agent)}, {time_text(each.at)}).{why}\n"
        f"  To undo that: {each.undo.replace(each.id, short_id(each.id))}"
    )


def shown_id(memory_id: str) -> str:
    return style(short_id(memory_id), fg="yellow")


def dim(text: str) -> str:
    return style(one_line(text), dim=True)


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def label(word: str) -> str:
    return style(word, fg=_COLOURS.get(word, "cyan"))


def spaced(memories: Iterable[Memory], lay_out: Callable[[Memory], Iterable[str]]) -> Iterator[str]:
    for number, memory in enumerate(memories):
        yield from [""] if number else []
        yield from lay_out(memory)


def short_card(memory: Memory) -> Iterator[str]:
    """Lay out one memory of a list. A learnt rule may cite hundreds of places."""
    return card(memory, most_places=MAX_LISTED_PLACES)


def card(
    memory: Memory, *, with_commands: bool = True, most_places: int | None = None
) -> Iterator[str]:
    marks: list[str] = [memory.verdict or memory.status]
    marks += [each for each in (memory.scope, memory.kind) if each not in ("repo", "semantic")]
    marks += [mark for mark in ("sync", "pinned", "queued", "unapproved") if getattr(memory, mark)]
    marks += ["conflict"] if memory.conflicts else []
    is_said = memory.origin == INSTRUCTION and memory.subject in memory.fact
    subject = style(one_line(memory.subject), bold=True) if memory.subject and not is_said else ""
    heading = (shown_id(memory.id), subject, " ".join(map(label, marks)))
    yield "  ".join(filter(None, heading))
    yield from wrapped(memory.fact)
    if memory.reason:
        yield from (style(line, dim=True) for line in wrapped(f"Why: {memory.reason}"))
    has_diff = memory.review and memory.review.diff
    for cited in memory.citations[:most_places]:
        # The diff says the same in fewer lines, but not what a sync rule's other places hold.
        is_explained = has_diff and (cited.old != cited.new or not memory.sync)
        yield from citation(replace(cited, old=None, new=None) if is_explained else cited)
    if more := len(memory.citations) - len(memory.citations[:most_places]):
        yield "  " + dim(f"and {count(more, 'more place')}: lorebus show {short_id(memory.id)}")
    for note in memory.notes:
        yield from wrapped(note)
    if memory.paths:
        yield f"  {dim('Applies to ' + ', '.join(memory.paths))}"
    if memory.forbid:
        yield f"  {style(plain('Forbids ' + memory.forbid), dim=True)}"
    yield f"  {dim(_provenance(memory))}"
    if memory.scope == "repo" and not memory.review:
        yield from (style(line, dim=True) for line in _unchecked(memory))
    yield from _review(memory, with_commands=with_commands)
    if awaited := memory.unapproved:
        yield from wrapped(f"Teammates' agents are not given it unasked, since {awaited.why}.")
        command = awaited.approve.replace(memory.id, short_id(memory.id))
        yield f"  To approve it: {style(command, bold=True)}"
    if memory.explanation:
        yield from wrapped(_explained(memory.explanation))


def _unchecked(memory: Memory) -> Iterator[str]:
    said = [] if memory.citations else ["Unchecked: it cites no code."]
    said += [f"Only its names were found: {', '.join(memory.watched)}."] if memory.watched else []
    yield from wrapped(" ".join(said)) if said else ()


def wrapped(text: str) -> Iterator[str]:
    invocation = relayed.get()
    columns = invocation.columns if invocation else terminal_columns()
    width = min(columns or MAX_WIDTH_CHARS, MAX_WIDTH_CHARS)
    for line in plain(text).split("\n"):
        parts = textwrap.wrap(
            line, max(width - 2, 20), break_long_words=False, break_on_hyphens=False
        )
        yield from (f"  {part}" for part in parts or [""])


def citation(cited: Cited) -> Iterator[str]:
    place = style(one_line(str(Place(cited.path, cited.start, cited.end))), fg="cyan")
    yield f"  {place}" + ("" if cited.status in (None, "intact") else f"  {label(cited.status)}")
    if cited.old == cited.new:
        yield from _code(cited.excerpt or cited.new, "|", "bright_black")
    else:
        yield from _code(cited.old, "-", "red")
        yield from _code(cited.new, "+", "green")


def _code(text: str | None, sign: str, colour: str) -> Iterator[str]:
    lines = plain(textwrap.dedent(text.replace("\r\n", "\n"))).split("\n") if text else []
    yield from (style(f"    {sign} {line}", fg=colour) for line in lines[:MAX_SHOWN_LINES])
    if len(lines) > MAX_SHOWN_LINES:
        yield f"      {dim('and ' + count(len(lines) - MAX_SHOWN_LINES, 'more line'))}"


def _explained(explanation: Explanation) -> str:
    score, *parts = ((name.replace("_", " "), value) for name, value in asdict(explanation).items())
    relevance, trust = (
        " + ".join(f"{name} {value:.2f}" for name, value in group if value)
        for group in (parts[:4], parts[4:])
    )
    return f"Score {score[1]:.2f} = ({relevance or 'no query 1'}) x (1 + {trust})"


def _provenance(memory: Memory) -> str:
    parts = [f"{memory.author} via {memory.agent}", f"{memory.created_at:%Y-%m-%d}"]
    parts += [f"happened {time_text(memory.happened_at)}"] if memory.happened_at else []
    parts += [f"revision {memory.revision}"] if memory.revision > 1 else []
    if memory.expires_at and memory.status in ("active", "stale", "expired"):
        tense = "expired" if memory.status == "expired" else "expires"
        parts.append(f"{tense} {memory.expires_at:%Y-%m-%d}")
    return ", ".join(parts + [f"#{tag}" for tag in memory.tags])


def _review(memory: Memory, *, with_commands: bool) -> Iterator[str]:
    if not (review := memory.review):
        return
    commit = (review.commit or "")[:7]
    since = "" if commit in review.why else f" (since {commit})"
    yield from wrapped(f"Withheld: {review.why}{since}")
    for line in plain(review.diff).split("\n") if review.diff else ():
        yield style(f"    {line}", fg=_DIFF_COLOURS.get(line[:1], "cyan"))
    if review.suggestion:
        yield from (style(line, fg="green") for line in wrapped(f"Suggested: {review.suggestion}"))
    ways = {"Still true?": review.confirm, "Changed?   ": review.correct}
    if review.advice:
        yield from wrapped(review.advice)
        ways = {"Other places?": review.confirm, "No longer?   ": review.forget}
    for question, command in ways.items() if with_commands else ():
        yield f"  {question} {style(command.replace(memory.id, short_id(memory.id)), bold=True)}"


def to_commit(file: str) -> Iterator[str]:
    if file:
        yield f"To commit: {one_line(file)}"


def revision(revised: Revised) -> Iterator[str]:
    yield _REVISED[revised.outcome].format(shown_id(one_line(revised.id)))
    yield from wrapped(revised.error) if revised.error else ()
    if revised.approved:
        yield from ("That approves it for every teammate's agents:", *wrapped(revised.approved))
    yield from warning(revised.warning)
    if revised.pending:
        yield "Deleting its messages is pending. On a team, the operator's projector does that."
    yield from to_commit(revised.file)
    if revised.queued:
        yield f"The write is queued. {QUEUED}"


def warning(text: str | None) -> list[str]:
    return [style(plain(text), fg="yellow")] if text else []


def event_line(entry: LogEntry) -> str:
    event = entry.event
    kind = label(f"{one_line(entry.type):<17}")
    start = f"{dim(str(entry.position))}  {dim(time_text(entry.recorded_at))}  {kind}"
    if isinstance(event, Unknown):
        return f"{start}  {dim(f'{entry.author}: of a later version')}"
    detail = mask_secrets(event.fact) if isinstance(event, Stating) else ""
    if isinstance(event, MemoryVerified):
        detail = event.cause if event.holds else f"{event.cause}: stale"
    elif isinstance(event, BriefingGiven):
        detail = count(len(event.memory_ids), "memory")
    elif isinstance(event, SessionReported):
        parts = {"use": event.used, "edit": event.edits, "commit": event.commits}
        detail = ", ".join(count(len(each), noun) for noun, each in parts.items() if each)
    elif isinstance(event, EventsUndone):
        detail = count(len(event.event_ids), "event")
    elif isinstance(event, Pairing):
        detail = f"with {short_id(event.other_memory_id)}"
    who = f"{entry.author} via {event.agent}"
    if event.agent == FOLDER_AGENT:  # Its publisher only found the file.
        who = f"the shared folder, read by {entry.author}"
    who += f" on {event.branch}" if event.branch else ""
    memory_id = shown_id(memory_id_of(event) or "")
    return f"{start}  {memory_id}  {dim(who)}  {one_line(detail)}".rstrip()
