"""Commands over all history: `sql`, `stats` and `snapshot`."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
import msgspec
from click import style

from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.domain.ids import short_id
from lorebus.errors import Refused, Unavailable
from lorebus.features.sql.job import QueryLimits, SnapshotFormat
from lorebus.features.sql.process import LEAST, MAX_QUERY_CHARS, MOST
from lorebus.features.sql.rows import Row, Rows, Stats, Worth, Written
from lorebus.lore import Lore
from lorebus_services.cli.options import F, parse_moment, with_lore
from lorebus_services.cli.output import Output, plain, plain_json
from lorebus_services.cli.render import one_line
from lorebus_services.cli.tables import table

FORMATS = ("table", "json", "csv", "parquet")
MAX_BYTES_PER_CHAR = 4


def _reach_options(command: F) -> F:
    says = "As the log stood at a time or a position. A later time shows what will have expired."
    command = click.option("--as-of", callback=parse_moment, metavar="WHEN", help=says)(command)
    says = "Every repository of this machine, and your own memories."
    return click.option("--all", "all_repos", is_flag=True, help=says)(command)


def _limit_option(flag: str, field: str, metavar: str, says: str) -> Callable[[F], F]:
    kind = click.FloatRange if field == "seconds" else click.IntRange
    within, default = kind(getattr(LEAST, field), getattr(MOST, field)), QueryLimits._field_defaults
    shown: dict[str, Any] = {"metavar": metavar, "help": says, "show_default": True}
    return click.option(flag, field, type=within, default=default[field], **shown)


_max_seconds = _limit_option("--max-seconds", "seconds", "N", "Stop after this long.")
_max_memory = _limit_option("--max-memory", "memory_megabytes", "MB", "Stop at this much memory.")


def _parse_parameters(_: click.Context, __: object, given: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in each for each in given):
        raise click.BadParameter("Give NAME=VALUE.")
    return {name.lstrip("$"): value for name, _, value in (each.partition("=") for each in given)}


@click.command()
@click.argument("query", required=False)
@click.option("--file", "-f", "source", type=Path, metavar="FILE", help="Read the query from it.")
@click.option(
    "--param",
    "parameters",
    multiple=True,
    callback=_parse_parameters,
    metavar="NAME=VALUE",
    help="The text of $NAME in the query.",
)
@_reach_options
@click.option(
    "--format", type=click.Choice(FORMATS), help="By default as --output's suffix says, or a table."
)
@click.option("--output", "-o", "target", type=Path, metavar="FILE", help="Instead of stdout.")
@_max_seconds
@_max_memory
@_limit_option("--max-rows", "rows", "N", "Refuse a longer result, unless it is Parquet.")
@_limit_option("--max-size", "result_megabytes", "MB", "Refuse a larger result.")
@with_lore()
async def sql(
    lore: Lore,
    output: Output,
    query: str | None,
    source: Path | None,
    format: str | None,
    target: Path | None,
    **asked: Any,
) -> None:
    """Run a read query over all history, in DuckDB's SQL.

    The views are valid_memories, memories, revisions, citations, conflicts, events and told.
    `DESCRIBE events` lists the columns of one. Without QUERY, or with -, it is read from stdin.

    \b
    Example:
        lorebus sql "SELECT fact, uses FROM valid_memories ORDER BY uses DESC LIMIT 10"
        lorebus sql "FROM memories" --as-of 2027-01-31 --output memories.csv
    """
    target = None if target == Path("-") else target
    format, text = _chosen_format(output, format, target), _query_text(query, source)
    asked["limits"] = QueryLimits(*map(asked.pop, QueryLimits._fields))
    if format == "parquet" and target:
        written = await lore.sql_to_parquet(text, target, **asked)
        _report(output, target, written.tables["result"], written.notice)
    elif format == "parquet":
        with tempfile.TemporaryDirectory(prefix="lorebus-") as folder:
            written = await lore.sql_to_parquet(text, Path(folder, "result"), **asked)
            with Path(written.path).open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        output.aside(written.notice)
    elif target:
        result = await lore.sql(text, **asked)
        _save(target, _encoded(result, format, for_terminal=_is_terminal(target)))
        _report(output, target, len(result.rows), result.notice)
    else:
        _show(output, await lore.sql(text, **asked), format)


def _chosen_format(output: Output, format: str | None, target: Path | None) -> str:
    suffix = target.suffix.lower().lstrip(".") if target else ""
    format = format or (suffix if suffix in FORMATS else "json" if output.as_json else "table")
    if target is None and output.as_json and format != "json":
        raise click.UsageError(f"With --json, --format {format} needs --output FILE.")
    if format == "parquet" and (_is_terminal(target) if target else sys.stdout.isatty()):
        raise click.UsageError("Parquet is not for a terminal: add --output FILE.")
    return format


def _query_text(query: str | None, source: Path | None) -> str:
    if query is not None and source:
        raise click.UsageError("Give QUERY or --file, not both.")
    if query not in (None, "-"):
        return str(query)
    try:
        if source and source != Path("-"):
            with source.open("rb") as file:
                return _decoded(file)
        if sys.stdin is None or (sys.stdin.isatty() and not (query or source)):
            raise click.UsageError("Give a QUERY, or --file.")
        return _decoded(sys.stdin.buffer)
    except OSError as error:
        raise Refused(f"Cannot read {source}: {error.strerror}.\nGive a file of SQL.") from error


def _decoded(file: BinaryIO) -> str:
    from lorebus.features.imports.source_text import text_of

    try:
        return text_of(file.read(MAX_BYTES_PER_CHAR * (MAX_QUERY_CHARS + 1)))
    except Refused as refusal:
        raise Refused("The query is not text.\nGive a file of SQL.") from refusal


def _show(output: Output, result: Rows, format: str) -> None:
    if format == "json":
        output.json(result.as_json())
    elif format == "table" and result.columns == ["explain_key", "explain_value"]:
        output.lines(plain(str(row["explain_value"])) for row in result.rows)
    elif format == "table":
        output.lines([*table(result.columns, result.rows), f"({count(len(result.rows), 'row')})"])
    elif sys.stdout.isatty():
        output.lines(_plain_csv(result))
    else:
        sys.stdout.buffer.write(result.as_csv().encode())
    output.aside(result.notice)


def _plain_csv(result: Rows) -> Iterator[str]:
    return map(plain, result.as_csv().removesuffix("\r\n").split("\r\n"))


def _is_terminal(target: Path) -> bool:
    """Whether a path leads to a terminal, as /dev/tty does and /dev/stdout may."""
    with suppress(OSError):
        if target.is_char_device():
            with target.open("wb") as file:
                return file.isatty()
    return False


def _encoded(result: Rows, format: str, *, for_terminal: bool) -> bytes:
    if format == "json":
        return plain_json(msgspec.json.encode(result.as_json())) + b"\n"
    if format == "csv" and for_terminal:
        return "".join(f"{line}\n" for line in _plain_csv(result)).encode()
    if format == "csv":  # Without the mark, Excel takes UTF-8 for a code page.
        text = result.as_csv()
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")
    lines = table(result.columns, result.rows, may_cut=False)
    return "".join(f"{click.unstyle(line)}\n" for line in lines).encode()


def _save(target: Path, data: bytes) -> None:
    try:
        target.write_bytes(data)
    except OSError as error:
        raise Unavailable(f"Cannot write {target}: {error.strerror}.\nGive another.") from error


def _report(output: Output, target: Path, rows: int, notice: str | None) -> None:
    said = {"path": str(target.absolute()), "row_count": rows, "notice": notice}
    output.result(said, lambda: [f"Wrote {count(rows, 'row')} to {plain(str(target))}."])
    output.aside(notice)


@click.command()
@_reach_options
@_max_seconds
@_max_memory
@with_lore()
async def stats(
    lore: Lore, output: Output, seconds: float, memory_megabytes: int, **reach: Any
) -> None:
    """Sum up what memory costs and does, and what goes stale.

    \b
    Example:
        lorebus stats --all
    """
    found = await lore.stats(limits=QueryLimits(seconds, memory_megabytes), **reach)
    output.result(found, lambda: _overview(found))
    output.aside(found.notice)


def _overview(stats: Stats) -> Iterator[str]:
    is_one = len(stats.repos) == 1
    whose = one_line(stats.repos[0]) if is_one else f"{len(stats.repos):,} repositories"
    yield f"{style(whose, bold=True)}, at {time_text(stats.as_of)}"
    if not stats.events:
        yield "Nothing is recorded yet. `lorebus remember` stores a first memory."
        return
    yield from (f"  {name:<12}{says}" for name, says in _figures(stats))
    yield from ("", style("Is it worth it?", bold=True))
    yield from (f"  {name:<12}{says}" for name, says in _worth(stats.worth))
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
    yield "Use", f"{count(stats.uses, 'use')}; memories reached {count(stats.sessions, 'session')}"
    yield "Conflicts", f"{stats.open_conflicts:,} open"
    yield "Expiring", f"{stats.expiring_this_week:,} within 7 days"
    if (hours := stats.median_hours_to_correction) is not None:
        corrected = f"{stats.corrected_after_stale:,} after going stale"
        yield "Corrected", f"{corrected}, in a median of {hours:,g} hours"


def _worth(worth: Worth) -> Iterator[tuple[str, str]]:
    sessions = count(worth.sessions_injected, "session")
    tokens = count(worth.tokens_injected, "token")
    yield "Injected", f"about {tokens} of memories and guidance, by hooks in {sessions}"
    false = f"{count(worth.false_facts_withheld, 'fact')} that proved false"
    others = f"{worth.true_facts_withheld:,} true, {worth.unsettled_facts_withheld:,} not settled"
    yield "Withheld", f"{false}; {others}"
    yield "Mended", f"{count(worth.facts_mended, 'fact')} corrected"
    yield "Omissions", f"{worth.omissions_caught:,} caught, {worth.omissions_fixed:,} then fixed"
    yield "Missed", f"{count(worth.hooks_missed, 'hook')} on this machine gave no answer"


def _readable(row: Row, *, with_repo: bool) -> Row:
    forms: dict[str, Callable[[Any], str]] = {"id": short_id, "expires_at": time_text}
    kept = ((name, value) for name, value in row.items() if with_repo or name != "repo")
    return {n.replace("_", " "): forms[n](v) if n in forms else v for n, v in kept}


def _section(title: str, rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        yield from ("", style(title, bold=True))
        yield from table(list(rows[0]), rows, indent="  ")


@click.command()
@click.argument("path", type=click.Path(readable=False))
@_reach_options
@click.option(
    "--format",
    type=click.Choice(get_args(SnapshotFormat)),
    help="By default Parquet for a folder or a PATH with no suffix, and DuckDB otherwise.",
)
@click.option("--force", "replace", is_flag=True, help="Replace files that are there.")
@with_lore()
async def snapshot(lore: Lore, output: Output, path: str, **asked: Any) -> None:
    """Write the SQL views for a notebook, as DuckDB or Parquet.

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
