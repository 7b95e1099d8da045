"""The command that takes what nobody cited out of memories that version 0.1 stored."""

from collections.abc import Iterator

import click

from lorebus.lore import Lore
from lorebus.plurals import count
from lorebus.results import Scrubbed
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import one_line, shown_id


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list the memories, with the words they hold.")
@with_lore()
async def scrub(lore: Lore, output: Output, dry_run: bool) -> None:
    """Rewrite the memories that hold words or hashes of lines which nobody cited.

    Version 0.1 stored those. Each memory keeps its words, evidence, authors and history.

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
        yield "The old messages stay until the stream's administrator has deleted them."
