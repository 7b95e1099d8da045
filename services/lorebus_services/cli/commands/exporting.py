"""The command that writes memories to a file or a folder."""

from pathlib import Path

import click

from lorebus.domain.scope import Scope
from lorebus.errors import Unavailable
from lorebus.lore import Lore
from lorebus.plurals import count
from lorebus_services.cli.options import note_expired, note_standing, with_lore
from lorebus_services.cli.output import Output, plain


@click.command()
@click.argument("path", type=click.Path(readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"]),
    help="Without it, a folder gets Markdown and a file JSON Lines.",
)
@click.option("--scope", type=click.Choice(["repo", "user"]), default="repo", help="Whose.")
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
        await note_standing(lore, output)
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
