"""Commands that read the event log."""

import asyncio
import sys
from contextlib import aclosing, suppress
from typing import Any

import click
import msgspec

from lorebus.log.codec import LogEntry, SetAside, read_event
from lorebus.lore import Lore
from lorebus.node_api.questions import LogFilter
from lorebus.results import LogLine
from lorebus_services.cli.options import (
    by_arrival_option,
    id_argument,
    parse_time,
    whose_options,
    with_lore,
)
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import dim, event_line, label, one_line, time_text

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
@click.option("--set-aside", is_flag=True, help="Only messages that are no event of this log.")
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
    """Show the raw log, and what the view made of each message.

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
    """As `history` and `watch` give an event, with what the view adds."""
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
