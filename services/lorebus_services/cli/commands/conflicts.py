"""Commands about memories that disagree."""

from collections.abc import Iterator

import click

from lorebus.base.text import count
from lorebus.lore import Lore
from lorebus.results import OpenConflict
from lorebus_services.cli.options import cite_option, note_standing, with_lore
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import card, one_line, short


@click.command()
@with_lore()
async def conflicts(lore: Lore, output: Output) -> None:
    """Show the memories that disagree, side by side with their evidence.

    \b
    Example:
        lorebus conflicts
    """
    found = await lore.conflicts()
    output.result({"conflicts": found}, lambda: _shown(found))
    await note_standing(lore, output)


def _shown(found: list[OpenConflict]) -> Iterator[str]:
    for conflict in found:
        conflict_id = short(conflict.id)
        yield click.style(f"Conflict {conflict_id}: {one_line(conflict.reason)}", bold=True)
        for number, memory in enumerate(conflict.memories, 1):
            heading, *rest = card(memory)
            yield from (f"\n  {number}. {heading}", *(f"   {line}" for line in rest))
        yield f"\n  Keep one or both:  lorebus resolve {conflict_id} --keep 1|2|both"
        yield f"  Replace both:      lorebus resolve {conflict_id} --replace 'THE FACT'\n"
    yield f"{count(len(found), 'open conflict')}."


@click.command()
@click.argument("conflict_id", metavar="CONFLICT")
@click.option("--keep", metavar="1|2|both|ID", help="The side to keep. The other is retired.")
@click.option("--replace", "fact", metavar="FACT", help="Retire both, and say this instead.")
@cite_option
@click.option("--reason", help="With --replace: why it matters, if that changed.")
@with_lore()
async def resolve(
    lore: Lore,
    output: Output,
    conflict_id: str,
    keep: str | None,
    fact: str | None,
    citations: tuple[str, ...],
    reason: str | None,
) -> None:
    """Settle a conflict: keep one side, keep both, or replace both.

    \b
    Example:
        lorebus resolve 9c41d07e --keep 2
    """
    if (keep is None) == (fact is None) or (keep and (citations or reason)):
        raise click.UsageError("Give --keep, or else --replace with any --cite and --reason.")
    left = await lore.resolve(
        conflict_id, keep=keep, replace=fact, citations=citations, reason=reason, warn=output.note
    )
    output.result(
        {"conflicts": left}, lambda: [f"Resolved. {count(len(left), 'open conflict')} left."]
    )
