"""Commands that read the event log, and that rebuild, save, refill or mend it and its view."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import aclosing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.log.codec import LogEntry, SetAside, read_event
from lorebus.lore import Lore
from lorebus.memory.status import loss_notice
from lorebus.node_api.questions.log import LogFilter, Replayed
from lorebus.results import LogLine, Provenance, Scrubbed, Undone
from lorebus_services.cli.options import (
    PATH,
    by_arrival_option,
    id_argument,
    note_sync_status,
    parse_moment,
    parse_time,
    whose_options,
    with_lore,
    yes_option,
)
from lorebus_services.cli.output import EXIT_REFUSED, Output, agrees, can_ask, plain
from lorebus_services.cli.render import (
    dim,
    event_line,
    label,
    one_line,
    shown_id,
    to_commit,
    wrapped,
)

DEFAULT_LINES = 200
MAX_JUNK_CHARS = 200


@click.command()
@id_argument
@with_lore()
async def history(lore: Lore, output: Output, memory_id: str) -> None:
    """Show everything that happened to a memory.

    \b
    Example:
        lorebus history 3f2a9c1d
    """
    entries = await lore.history(memory_id)
    events = [entry.as_json() for entry in entries]
    output.result({"events": events}, lambda: map(event_line, entries))


@click.command()
@click.argument("commit", default="HEAD")
@with_lore()
async def why(lore: Lore, output: Output, commit: str) -> None:
    """Show the sessions behind a commit, and what each was told.

    A session is behind a commit that it made, or that has its edits. Without COMMIT, it is HEAD.

    \b
    Example:
        lorebus why HEAD~2
    """
    found = await lore.why(commit)
    output.result(found, lambda: _sessions_behind(found))


def _sessions_behind(found: Provenance) -> Iterator[str]:
    if not found.sessions:
        yield f"No agent session is known to have had a part in {found.commit[:12]}."
        yield "A teammate's sessions are known only over a team's bus, not through shared files."
        yield "Your own are known through lorebus's hooks, which `lorebus doctor` tests."
    for number, session in enumerate(found.sessions):
        did = "made" if session.committed else "made edits in"
        who = one_line(f"{session.author} via {session.agent}")
        told = count(len(session.memories), "memory")
        yield from [""] * bool(number)
        yield f"{who} {did} {found.commit[:12]}, and had been told {told}."
        yield dim(f"Session {session.id}")
        for memory in session.memories:
            states = ["corrected"] * bool(memory.newer_revisions)
            states += [memory.status] * (memory.status != "active")
            now = f"  now {' and '.join(map(label, states))}" if states else ""
            yield f"{shown_id(memory.id)}  {dim(f'revision {memory.revision}')}{now}"
            yield from wrapped(memory.fact)


@click.command()
@click.option(
    "--after",
    type=click.IntRange(0, 2**63),
    metavar="POSITION",
    help="Start after this position instead of now. 0 gives the whole log.",
)
@click.option("--count", "most", type=click.IntRange(1), metavar="N", help="Stop after N events.")
@with_lore()
async def watch(lore: Lore, output: Output, after: int | None, most: int | None) -> None:
    """Print this repository's events as they are stored, one a line.

    The lines are JSON, unless they go to a terminal.

    \b
    Example:
        lorebus watch --after 0 --count 1
    """
    output.as_json |= not sys.stdout.isatty()
    start, seen = await lore.position() if after is None else after, 0
    output.note(f"Watching {lore.repo} after position {start}. Ctrl-C stops.")
    with suppress(asyncio.CancelledError):
        async with aclosing(lore.watch(after=start)) as entries:
            async for entry in entries:
                output.result(entry.as_json(), lambda: [event_line(entry)])  # noqa: B023
                if (seen := seen + 1) == most:
                    return


@click.command("log")
@click.option("--type", "types", multiple=True, metavar="TYPE", help="Such as memory-created.")
@whose_options
@click.option("--memory", "memory_ids", multiple=True, metavar="ID", help="About this memory.")
@click.option("--since", callback=parse_time, metavar="TIME", help="Recorded from then on.")
@click.option("--until", callback=parse_time, metavar="TIME", help="Recorded by then.")
@by_arrival_option
@click.option("--after", type=click.IntRange(0, 2**63), default=0, help="After this position.")
@click.option("--set-aside", is_flag=True, help="Only the messages that are not valid events.")
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    default=DEFAULT_LINES,
    show_default=True,
    help="Keep the newest N.",
    metavar="N",
)
@with_lore()
async def log_(
    lore: Lore, output: Output, agents: tuple[str, ...], set_aside: bool, limit: int, **wanted: Any
) -> None:
    """Show the log of events, and what became of each.

    \b
    Example:
        lorebus log --agent codex --since 2d
        lorebus log --set-aside
    """
    dispositions = ("set-aside",) if set_aside else ()
    lines = await lore.log(
        LogFilter(agents=agents, dispositions=dispositions, **wanted), limit=limit
    )
    output.result({"events": [_as_json(each) for each in lines]}, lambda: map(_line, lines))
    if not lines:
        output.aside("No message matches.")
    elif len(lines) == limit:
        output.aside(f"These are the newest {limit:,}. --limit shows more.")


def _as_json(line: LogLine) -> dict[str, Any]:
    """Give an event as `history` and `watch` do, with what the view adds."""
    known = ("position", "recorded_at", "author", "disposition")
    more = () if line.event else ("subject", "problem", "text")
    return (line.event or {}) | {name: getattr(line, name) for name in known + more}


def _line(line: LogLine) -> str:
    event = read_event(msgspec.json.encode(line.event))
    if line.event is None or isinstance(event, SetAside):
        what = f"{line.problem}: {line.text}"[:MAX_JUNK_CHARS] if line.problem else ""
        where = f"{dim(str(line.position))}  {dim(time_text(line.recorded_at))}"
        return f"{where}  {label(f'{line.disposition:<17}')}  {dim(line.author)}  {one_line(what)}"
    entry = LogEntry(
        position=line.position,
        recorded_at=line.recorded_at,
        author=line.author,
        event=event,
        fields=line.event,
    )
    shown = event_line(entry)
    return shown if line.disposition == "applied" else f"{shown}  {label(line.disposition)}"


@click.command()
@click.option("--verify", is_flag=True, help="Only check that the view in use matches the log.")
@click.option(
    "--until",
    callback=parse_moment,
    metavar="TIME|POSITION",
    help="Build the view of that moment, in a separate file.",
)
@click.option("--drop-lost", is_flag=True, help="Give up the events that the log has lost.")
@with_lore()
async def replay(
    lore: Lore, output: Output, verify: bool, until: datetime | int | None, drop_lost: bool
) -> int:
    """Rebuild the view, which is the state that the log adds up to.

    Recall goes on meanwhile. It prints a digest, which is always the same for the same log.

    \b
    Example:
        lorebus replay
        lorebus replay --until yesterday
    """
    if verify and until is not None:
        raise click.UsageError("Give either --verify or --until.")
    done = await lore.replay(verify=verify, until=until, drop_lost=drop_lost)
    output.result(done, lambda: _replayed(done))
    return EXIT_REFUSED if done.matches is False else 0


def _replayed(done: Replayed) -> Iterator[str]:
    aside = f", and skipped {count(done.set_aside, 'invalid message')}" if done.set_aside else ""
    yield from (f"Replayed {count(done.events, 'event')}{aside}.", f"Digest: {done.digest}")
    if done.path:
        yield plain(f"That view is in {done.path}")
    elif done.lost_events:
        yield f"{loss_notice(done.lost_events)}\n`lorebus restore` puts them back."
    elif done.matches:
        yield "The view in use has the same."
    elif done.live_digest:
        yield f"The view in use has {done.live_digest}. `lorebus replay` replaces it."


@click.command()
@whose_options
@click.option("--since", required=True, callback=parse_time, metavar="TIME", help="From then on.")
@click.option("--until", callback=parse_time, metavar="TIME", help="Only until then.")
@by_arrival_option
@click.option("--reason", default="", help="Why, for the history.")
@click.option("--dry-run", is_flag=True, help="Only list what would be undone, and do not ask.")
@yes_option("Do it without asking.")
@with_lore()
async def undo(
    lore: Lore,
    output: Output,
    agents: tuple[str, ...],
    reason: str,
    dry_run: bool,
    yes: bool,
    **whose: Any,
) -> None:
    """Take back what an author, agent or session wrote since a time.

    It first lists what it would do. The undoing is new events, and can itself be undone.

    \b
    Example:
        lorebus undo --agent codex --since 2h
    """
    wanted = LogFilter(agents=agents, **whose)
    undone = await lore.undo(wanted, reason=reason, dry_run=dry_run or not yes)
    output.result(undone, lambda: _undone(undone))
    if not (undone.dry_run and undone.steps) or dry_run or output.as_json:
        return
    if not can_ask(output):
        output.note("Add --yes to do it.")
    elif agrees(output, "Do it?"):
        output.lines(_outcome_of_undo(await lore.undo(wanted, reason=reason, dry_run=False)))


def _undone(undone: Undone) -> Iterator[str]:
    if not undone.steps:
        yield "No write matches. `lorebus log` shows who wrote what."
    for step in undone.steps:
        memory = shown_id(step.memory_id or "")
        what = f"{dim(time_text(step.recorded_at))}  {step.type:<17}  {memory}"
        yield f"{label(f'{step.action:<6}')}  {what}  {one_line(step.fact or '')}".rstrip()
    if any(step.action == "keep" for step in undone.steps):
        yield "A memory is kept if someone else has since corrected it or stored the same fact."
    if undone.backdated:
        yield f"{undone.backdated:,} more came since, but claim an earlier time: see --by-arrival."
    if undone.unsent:
        yield f"{undone.unsent:,} queued writes of this machine are not covered until they arrive."
    yield from _outcome_of_undo(undone)


def _outcome_of_undo(undone: Undone) -> Iterator[str]:
    writes = count(sum(step.action != "keep" for step in undone.steps), "write")
    done = "Queued the undoing of" if undone.queued else "Undid"
    yield (
        f"This would undo {writes}. Nothing was changed." if undone.dry_run else f"{done} {writes}."
    )
    for file in undone.files:
        yield from to_commit(file)


@click.command()
@click.argument("file", type=PATH)
@click.option("--replaced", is_flag=True, help="Fail unless the log has lost events.")
@with_lore()
async def backup(lore: Lore, output: Output, file: Path, replaced: bool) -> None:
    """Write the repository's log to a portable file with a checksum. A name in .gz compresses it.

    \b
    Example:
        lorebus backup shop.jsonl.gz
    """
    copied = await lore.backup(file, replaced=replaced)
    output.result(copied, lambda: [plain(f"Wrote {count(copied.events, 'event')} to {file}.")])
    await note_sync_status(lore, output)


@click.command()
@click.argument("file", type=PATH, required=False)
@with_lore()
async def restore(lore: Lore, output: Output, file: Path | None) -> None:
    """Publish the events that the log lacks: from a backup, or else from this machine's view.

    A backup is checked as a whole first.

    \b
    Example:
        lorebus restore
        lorebus restore shop.jsonl.gz
    """
    copied, source = await lore.restore(file), "backup" if file else "view"
    line = f"The {source} has {count(copied.events, 'event')}. The log lacked {copied.published:,}."
    output.result(copied, lambda: [line])


@click.command()
@click.argument("old_name")
@with_lore()
async def move(lore: Lore, output: Output, old_name: str) -> None:
    """Bring over the memories that this repository had under an old name.

    They are copied, with their ids and times. Doing it twice changes nothing.

    \b
    Example:
        lorebus move github.com/acme/old-shop
    """
    events = await lore.move(old_name)
    line = f"Copied {count(events, 'event')} to {one_line(lore.repo)}."
    output.result({"events": events}, lambda: [line])


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list the memories, with the words they hold.")
@with_lore()
async def scrub(lore: Lore, output: Output, dry_run: bool) -> None:
    """Remove what version 0.1.0 stored of lines that nobody cited.

    That could give away a secret. Each memory keeps its words, evidence, authors and history.

    \b
    Example:
        lorebus scrub --dry-run
    """
    scrubbed = await lore.scrub(dry_run=dry_run)
    output.result(scrubbed, lambda: _scrubbed(scrubbed))


def _scrubbed(scrubbed: Scrubbed) -> Iterator[str]:
    if not scrubbed.memories:
        yield "No memory holds anything from outside its citation."
        return
    for each in scrubbed.memories:
        yield f"{shown_id(each.id)}  {one_line(', '.join(each.paths))}"
        yield from [f"  {one_line(' '.join(each.words))}"] if each.words else []
    done = "Would rewrite" if scrubbed.dry_run else "Rewrote"
    yield f"\n{done} {count(len(scrubbed.memories), 'memory')}. Change any secret in those files."
    if scrubbed.pending:
        yield "The old messages are not deleted yet. On a team, the operator's projector does that."
