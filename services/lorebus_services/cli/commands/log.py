"""Commands that work on the event log."""

import asyncio
import sys
from contextlib import aclosing, suppress

import click

from lorebus.lore import Lore
from lorebus_services.cli.options import id_argument, with_lore
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import count, event_line, one_line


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


@click.command()
@with_lore()
async def replay(lore: Lore, output: Output) -> None:
    """Rebuild the view from the log. The same log always gives the same digest.

    \b
    Example:
        lorebus replay
    """
    done = await lore.replay()
    aside = f", and set {done.set_aside:,} aside" if done.set_aside else ""
    lines = [f"Replayed {count(done.events, 'event')}{aside}.", f"Digest: {done.digest}"]
    output.result(done, lambda: lines)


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
