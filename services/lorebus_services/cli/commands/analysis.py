"""Commands that ask questions of all history."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
import msgspec

from lorebus.analysis.job import QueryLimits, SnapshotFormat
from lorebus.analysis.results import Rows, Written
from lorebus.analysis.running import LEAST, MAX_QUERY_CHARS, MOST
from lorebus.errors import Refused, Unavailable
from lorebus.lore import Lore
from lorebus_services.cli.options import F, parse_moment, with_lore
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.overview import overview
from lorebus_services.cli.render import count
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
@click.option("--format", type=click.Choice(FORMATS), help="Else by --output's suffix, or a table.")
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
        _note(output, written.notice)
    elif target:
        result = await lore.sql(text, **asked)
        _save(target, _encoded(result, format))
        _report(output, target, len(result.rows), result.notice)
    else:
        _show(output, await lore.sql(text, **asked), format)


@click.command()
@_reach_options
@_max_seconds
@_max_memory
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
    _note(output, found.notice)


@click.command()
@click.argument("path", type=click.Path(readable=False))
@_reach_options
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
    _note(output, written.notice)


def _snapshot_lines(written: Written) -> Iterator[str]:
    yield f"Wrote {plain(written.path)}, from {plain(', '.join(written.repos))}."
    yield from (f"  {name:<16}{count(rows, 'row')}" for name, rows in written.tables.items())


def _chosen_format(output: Output, format: str | None, target: Path | None) -> str:
    suffix = target.suffix.lower().lstrip(".") if target else ""
    format = format or (suffix if suffix in FORMATS else "json" if output.as_json else "table")
    if target is None and output.as_json and format != "json":
        raise click.UsageError(f"With --json, --format {format} needs --output FILE.")
    if target is None and format == "parquet" and sys.stdout.isatty():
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
    from lorebus.sources.text import text_of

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
        output.lines(map(plain, result.as_csv().removesuffix("\r\n").split("\r\n")))
    else:
        sys.stdout.buffer.write(result.as_csv().encode())
    _note(output, result.notice)


def _encoded(result: Rows, format: str) -> bytes:
    if format == "json":
        return msgspec.json.encode(result.as_json()) + b"\n"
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
    _note(output, notice)


def _note(output: Output, notice: str | None) -> None:
    if notice and not output.as_json:
        output.note(notice)
