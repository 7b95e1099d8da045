"""The command that stores many memories from files."""

from collections import Counter
from collections.abc import Iterator

import click
import msgspec

from lorebus.draft import Draft
from lorebus.lore import Lore
from lorebus.results import Stored
from lorebus_services.cli.json_lines import Row, read_rows
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import EXIT_REFUSED, Output
from lorebus_services.cli.render import count, one_line


class Result(msgspec.Struct, frozen=True):
    path: str
    line: int | None
    outcome: str
    id: str | None
    error: str | None


def _read(ctx: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> list[Row]:
    """Before the event loop starts, so that Ctrl-C ends a wait for standard input."""
    return [] if ctx.resilient_parsing else [row for path in paths for row in read_rows(path)]


@click.command("import")
@click.argument(
    "rows",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, allow_dash=True),
    callback=_read,
)
@click.option("--no-dedupe", is_flag=True, help="Make each row a memory of its own, for good.")
@with_lore()
async def import_(lore: Lore, output: Output, rows: list[Row], no_dedupe: bool) -> int:
    """Store the memories in JSON Lines files. A bad row does not stop the rest.

    A row is {"subject", "fact", "citations", "reason"}. The path - is standard input.

    \b
    Example:
        lorebus import memories.jsonl
    """
    results: list[Result] = []
    output.on_failure = {"results": results}  # If the bus fails midway, say what was stored.
    drafts = (row.content for row in rows if isinstance(row.content, Draft))
    outcomes = lore.remember_each(drafts, dedupe=not no_dedupe)
    try:
        for row in rows:
            output.progress("Importing", len(results), len(rows))
            if isinstance(row.content, Draft):
                results.append(_result(row, await anext(outcomes)))
            else:
                results.append(_result(row, Stored(outcome="refused", error=row.content)))
    finally:
        if 0 < len(results) < len(rows):
            output.note(
                f"Stopped after line {results[-1].line} of {results[-1].path}; some later rows may "
                "be stored too. Importing again without --no-dedupe adds only what is missing."
            )
    output.result({"results": results}, lambda: _summary(results))
    return EXIT_REFUSED if any(each.error for each in results) else 0


def _result(row: Row, stored: Stored) -> Result:
    return Result(
        click.format_filename(row.path), row.line, stored.outcome, stored.id, stored.error
    )


def _summary(results: list[Result]) -> Iterator[str]:
    for each in results:
        if each.error:
            where = f"{each.path}:{each.line}" if each.line else each.path
            yield f"{click.style(one_line(where), fg='red')}: {one_line(each.error)}"
    outcomes = Counter(each.outcome for each in results)
    tally = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.most_common())
    yield f"Read {count(len(results), 'row')}{': ' if tally else ''}{tally}."
