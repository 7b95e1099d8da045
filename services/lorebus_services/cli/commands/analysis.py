"""Commands that sum up or hand over all history, and the options that they share with `sql`."""

from collections.abc import Callable, Iterator
from typing import Any, get_args

import click

from lorebus.analysis.job import QueryLimits, SnapshotFormat
from lorebus.analysis.results import Written
from lorebus.analysis.running import LEAST, MOST
from lorebus.lore import Lore
from lorebus.plurals import count
from lorebus_services.cli.options import F, parse_moment, with_lore
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.overview import overview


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
