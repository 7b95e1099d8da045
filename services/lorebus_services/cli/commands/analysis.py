"""Commands that sum up or hand over all history, and the options that they share with `sql`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

import click
from click import style

from lorebus.base.text import count
from lorebus.features.sql.job import QueryLimits, SnapshotFormat
from lorebus.features.sql.process import LEAST, MOST
from lorebus.features.sql.rows import Row, Stats, Written
from lorebus.lore import Lore
from lorebus_services.cli.options import F, parse_moment, with_lore
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.render import one_line, short, time_text
from lorebus_services.cli.tables import table

# `lorebus stats`, laid out for people.


def overview(stats: Stats) -> Iterator[str]:
    is_one = len(stats.repos) == 1
    whose = one_line(stats.repos[0]) if is_one else f"{len(stats.repos):,} repositories"
    yield f"{style(whose, bold=True)}, at {time_text(stats.as_of)}"
    if not stats.events:
        yield "Nothing is recorded yet. `lorebus remember` stores a first memory."
        return
    yield from (f"  {name:<12}{says}" for name, says in _figures(stats))
    learning = [
        {
            "reader": f"{each['author']}/{each['agent']}",
            "learnt from": f"{each['source_author']}/{each['source_agent']}",
            "uses": each["uses"],
        }
        for each in stats.learning
    ]
    for title, rows in (
        ("Most used", stats.most_used),
        ("Who learns from whom", learning),
        ("Files whose memories go stale fastest", stats.stalest_files),
        ("Next to expire", stats.expiring),
    ):
        yield from _section(title, [_readable(row, with_repo=not is_one) for row in rows])


def _figures(stats: Stats) -> Iterator[tuple[str, str]]:
    yield "Memories", ", ".join(f"{n:,} {status}" for status, n in stats.memories.items()) or "none"
    yield "Events", f"{sum(stats.events.values()):,}"
    yield "Use", f"{count(stats.uses, 'use')}; {count(stats.sessions, 'agent session')}"
    yield "Conflicts", f"{stats.open_conflicts:,} open"
    yield "Expiring", f"{stats.expiring_this_week:,} within 7 days"
    if (hours := stats.median_hours_to_correction) is not None:
        corrected = f"{stats.corrected_after_stale:,} after going stale"
        yield "Corrected", f"{corrected}, in a median of {hours:,g} hours"


def _readable(row: Row, *, with_repo: bool) -> Row:
    forms: dict[str, Callable[[Any], str]] = {"id": short, "expires_at": time_text}
    kept = ((name, value) for name, value in row.items() if with_repo or name != "repo")
    return {n.replace("_", " "): forms[n](v) if n in forms else v for n, v in kept}


def _section(title: str, rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        yield from ("", style(title, bold=True))
        yield from table(list(rows[0]), rows, indent="  ")


def reach_options(command: F) -> F:
    says = "As the log stood at a time or a position. A later time shows what will have expired."
    command = click.option("--as-of", callback=parse_moment, metavar="WHEN", help=says)(command)
    says = "Every repository of this machine, and your own memories."
    return click.option("--all", "all_repos", is_flag=True, help=says)(command)


def limit_option(flag: str, field: str, metavar: str, says: str) -> Callable[[F], F]:
    kind = click.FloatRange if field == "seconds" else click.IntRange
    within, default = kind(getattr(LEAST, field), getattr(MOST, field)), QueryLimits._field_defaults
    shown: dict[str, Any] = {"metavar": metavar, "help": says, "show_default": True}
    return click.option(flag, field, type=within, default=default[field], **shown)


max_seconds_option = limit_option("--max-seconds", "seconds", "N", "Stop after this long.")
max_memory_option = limit_option(
    "--max-memory", "memory_megabytes", "MB", "Stop at this much memory."
)


@click.command()
@reach_options
@max_seconds_option
@max_memory_option
@with_lore()
async def stats(
    lore: Lore, output: Output, seconds: float, memory_megabytes: int, **reach: Any
) -> None:
    """Sum up use, staleness, and who learns from whom.

    \b
    Example:
        lorebus stats --all
    """
    found = await lore.stats(limits=QueryLimits(seconds, memory_megabytes), **reach)
    output.result(found, lambda: overview(found))
    output.aside(found.notice)


@click.command()
@click.argument("path", type=click.Path(readable=False))
@reach_options
@click.option(
    "--format",
    type=click.Choice(get_args(SnapshotFormat)),
    help="Else Parquet for a folder or a PATH without a suffix, and DuckDB for any other.",
)
@click.option("--force", "replace", is_flag=True, help="Replace files that are there.")
@with_lore()
async def snapshot(lore: Lore, output: Output, path: str, **asked: Any) -> None:
    """Write the views for a notebook, as DuckDB or Parquet.

    \b
    Example:
        lorebus snapshot shop.duckdb
        lorebus snapshot tables/ --all --format parquet
    """
    written = await lore.snapshot(path, **asked)
    output.result(written, lambda: _snapshot_lines(written))
    output.aside(written.notice)


def _snapshot_lines(written: Written) -> Iterator[str]:
    yield f"Wrote {plain(written.path)}, from {plain(', '.join(written.repos))}."
    yield from (f"  {name:<16}{count(rows, 'row')}" for name, rows in written.tables.items())
