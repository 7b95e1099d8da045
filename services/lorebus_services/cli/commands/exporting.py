"""The command that writes memories to a file."""

from pathlib import Path

import click

from lorebus.errors import Unavailable
from lorebus.lore import Lore
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.render import count


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@with_lore()
async def export(lore: Lore, output: Output, file: Path) -> None:
    """Write the memories as JSON Lines, for `import` or for a review in CI.

    \b
    Example:
        lorebus export .lorebus/memories.jsonl
    """
    rows = await lore.export()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(rows)
    except OSError as error:
        raise Unavailable(
            f"Cannot write {file}: {error.strerror}.\nChoose another place."
        ) from error
    written = rows.count(b"\n")
    line = plain(f"Wrote {count(written, 'memory', 'memories')} to {file}.")
    output.result({"path": click.format_filename(file), "memories": written}, lambda: [line])
