"""Commands that move memories in from files and out to files: `import` and `export`."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from lorebus.base.text import count
from lorebus.domain.ids import Scope
from lorebus.errors import Unavailable
from lorebus.features.imports.importer import NeedsConsent
from lorebus.features.imports.items import LEFT_OUT, Imported
from lorebus.features.imports.source_text import MAX_FILE_BYTES, Piped
from lorebus.lore import Lore
from lorebus_services.cli.options import note_expired, note_sync_status, with_lore, yes_option
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain, require_consent
from lorebus_services.cli.render import one_line

MAX_ALIKE_LINES = 10

Paths = list[str | os.PathLike[str]]


def _read(ctx: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> Paths:
    """Read any pipes before the event loop starts, so that Ctrl-C ends a wait for one."""
    return [] if ctx.resilient_parsing else [_piped(path) or path for path in paths]


def _piped(path: str) -> Piped | None:
    if path == "-":
        return Piped(path, sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b"")
    with suppress(OSError):
        if path == "/dev/stdin" or stat.S_ISFIFO(Path(path).stat().st_mode):
            with Path(path).open("rb") as pipe:
                return Piped(path, pipe.read(MAX_FILE_BYTES + 1))
    return None


@click.command("import")
@click.argument(
    "paths",
    metavar="[PATH]...",
    nargs=-1,
    type=click.Path(readable=False, allow_dash=True),
    callback=_read,
)
@click.option("--dry-run", is_flag=True, help="Show what would be stored, and store nothing.")
@click.option("--no-dedupe", is_flag=True, help="Never merge a row with a similar memory.")
@yes_option("Share a personal store with the team.")
@with_lore()
async def import_(
    lore: Lore, output: Output, paths: Paths, dry_run: bool, no_dedupe: bool, yes: bool
) -> int:
    """Take in instruction files, another tool's memories, or an export.

    With no path, it finds AGENTS.md, CLAUDE.md and their like. A path may be a file or folder of
    Claude Code, VS Code, Copilot, the MCP memory server, mem0 or `lorebus export`, or JSON Lines
    of {"subject", "fact", "citations", "reason"}. The path - is standard input.

    \b
    Example:
        lorebus import
        lorebus import ~/.claude/projects/-home-me-shop/memory --dry-run
    """
    results: list[Imported] = []
    output.on_failure = {"results": results}  # If the bus fails midway, say what was stored.

    async def run(*, share_personal: bool) -> None:
        ways = {"dedupe": not no_dedupe, "dry_run": dry_run, "share_personal": share_personal}
        async for each in lore.import_files(paths, **ways):
            results.append(each)

    try:
        await run(share_personal=yes)
    except NeedsConsent as asking:
        require_consent(output, asking.question, yes=False)
        await run(share_personal=True)
    except BaseException:
        if results and not dry_run:
            output.note(
                f"Stopped after {place_of(results[-1])}; some later rows may be stored too. "
                "Importing again without --no-dedupe adds only what is missing."
            )
        raise
    output.result({"results": results}, lambda: _summary(results, bool(paths), dry_run))
    return EXIT_REFUSED if any(each.outcome == "refused" for each in results) else 0


def tally(results: list[Imported]) -> str:
    outcomes = Counter(each.outcome for each in results)
    return ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.most_common())


def place_of(result: Imported) -> str:
    return one_line(f"{result.path}:{result.line}" if result.line else result.path)


def _with_alike_joined(results: list[Imported]) -> Iterator[Imported]:
    """Give one line to a file's parts that are left out for one reason, or to a frequent fault."""
    errors = Counter((each.path, each.error or "") for each in results if each.error)
    alike = {k: n for k, n in errors.items() if k[1].startswith(LEFT_OUT) or n > MAX_ALIKE_LINES}
    for each in results:
        if (key := (each.path, each.error or "")) not in alike:
            yield each
        elif times := alike[key]:
            alike[key] = 0
            more = f" And {times - 1:,} more like it." if times > 1 else ""
            yield replace(each, error=f"{each.error}{more}")


def _summary(results: list[Imported], has_paths: bool, dry_run: bool) -> Iterator[str]:
    if not (results or has_paths):
        yield "No rules were found in AGENTS.md, CLAUDE.md or their like. Name a file to import."
        return
    for each in _with_alike_joined(results):
        if said := each.error or each.warning:
            colour = "red" if each.outcome == "refused" else "yellow"
            yield f"{click.style(place_of(each), fg=colour)}: {each.outcome}: {one_line(said)}"
        elif each.fact and each.outcome != "reinforced":
            yield f"{click.style(place_of(each), dim=True)}: {each.outcome}: {one_line(each.fact)}"
    has_others = any((each.error or "").startswith(LEFT_OUT) for each in results)
    read = count(len(results), "row" if has_paths or has_others else "rule")
    ending = " Nothing was stored." if dry_run else ""
    if queued := sum(each.queued for each in results):
        ending = f" Queued until the team's bus is back: {queued:,}."
    yield f"Read {read}{': ' if results else ''}{tally(results)}.{ending}"


@click.command()
@click.argument("path", type=click.Path(readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"]),
    help="Without it, a folder gets Markdown and a file JSON Lines.",
)
@click.option(
    "--scope", type=click.Choice(["repo", "user"]), default="repo", help="Whose memories."
)
@with_lore()
async def export(lore: Lore, output: Output, path: str, form: str | None, scope: Scope) -> None:
    """Write the memories as JSON Lines, or as one Markdown file each.

    Both can be imported again, and an edit then corrects its memory. A review in CI can read the
    JSON Lines.

    \b
    Example:
        lorebus export .lorebus/memories.jsonl
        lorebus export memories --format markdown
    """
    is_folder = path.endswith("/") or Path(path).is_dir()
    if form == "markdown" or (form is None and is_folder):
        written = await lore.export_markdown(path, scope=scope)
    else:
        written = _write(Path(path), await lore.export(scope=scope))
    shown = click.format_filename(path)
    line = plain(f"Wrote {count(written, 'memory')} to {shown}.")
    output.result({"path": shown, "memories": written}, lambda: [line])
    if scope == "repo":
        await note_sync_status(lore, output)
        await note_expired(lore, output)


def _write(file: Path, rows: bytes) -> int:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(rows)
    except OSError as error:
        raise Unavailable(
            f"Cannot write {file}: {error.strerror}.\nChoose another place."
        ) from error
    return rows.count(b"\n")
