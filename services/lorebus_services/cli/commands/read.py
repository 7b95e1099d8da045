"""Commands that show memories."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, get_args

import click

from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.lore import Lore
from lorebus.results import Recalled
from lorebus_services.cli.options import (
    id_argument,
    note_expired,
    note_sync_status,
    parse_time,
    scope_option,
    with_lore,
)
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import NONE_YET, card, spaced

_ID = re.compile(r"[0-9a-f]{8,20}")


@click.command()
@click.argument("query", nargs=-1)
@click.option(
    "--path",
    "paths",
    multiple=True,
    type=click.Path(readable=False),
    help="A file or folder that the task touches. Memories about it come first.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="At most so many (10).")
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="TOKENS",
    help="At most about so many tokens (4,000, unless --limit is given).",
)
@click.option(
    "--kind", "kinds", multiple=True, type=click.Choice(get_args(Kind)), help="Only of this kind."
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only with this tag.")
@click.option("--since", callback=parse_time, metavar="TIME", help="Only from then on, such as 3d.")
@click.option("--until", callback=parse_time, metavar="TIME", help="Only up to then.")
@scope_option("Only from this scope.")
@click.option("--explain", is_flag=True, help="Show why each memory ranked where it did.")
@with_lore()
async def recall(lore: Lore, output: Output, query: tuple[str, ...], **bounds: Any) -> None:
    """Find the memories that bear on a task, and that the code still shows.

    Put -- before a query of one word that starts with a dash.

    \b
    Example:
        lorebus recall "how are prices stored" --path src/cart.py
    """
    recalled = await lore.recall(" ".join(query), **bounds)
    output.result(recalled, lambda: _recalled(recalled, " ".join(query)))
    output.aside(recalled.notice)
    if not (recalled.memories or recalled.notice):
        await note_expired(lore, output)


def _recalled(recalled: Recalled, query: str) -> Iterator[str]:
    yield from spaced(recalled.memories, card)
    if recalled.left_out:
        yield f"\n{recalled.left_out:,} more did not fit. --limit and --budget make room."
    elif not recalled.memories:
        yield "No valid memory matches."
        yield from (
            [f"If that is an id, run `lorebus show {query}`."] if _ID.fullmatch(query) else []
        )
    if recalled.needs_review:
        yield click.style("\nWithheld until someone confirms or corrects them:\n", bold=True)
        yield from spaced(recalled.needs_review, card)


@click.command()
@id_argument
@with_lore()
async def show(lore: Lore, output: Output, memory_id: str) -> None:
    """Show one memory, with its verdict in this checkout.

    With --json it adds all that was published of the memory, anchors included.

    \b
    Example:
        lorebus show 3f2a9c1d
    """
    memory = await lore.get(memory_id)
    events = await lore.history(memory.id) if output.as_json and memory.scope != "session" else []
    published = [each.as_json() for each in events if each.fields.get("cause") != "used"]
    output.result({"memory": memory, "published": published}, lambda: card(memory))


@click.command("list")
@click.option("--all", "every", is_flag=True, help="Stale, expired and forgotten ones too.")
@click.option("--as-of", callback=parse_time, metavar="TIME", help="A past or future time, in UTC.")
@scope_option("Only this scope.")
@with_lore()
async def list_(
    lore: Lore, output: Output, every: bool, as_of: datetime | None, scope: Scope | None
) -> None:
    """Show the active memories, without checking them against the code.

    \b
    Example:
        lorebus list --all --as-of 2027-01-31
    """
    memories = await lore.list(all=every, as_of=as_of, scope=scope)
    empty = f"There are no {'' if every else 'active '}memories. {NONE_YET}"
    output.result({"memories": memories}, lambda: spaced(memories, card) if memories else [empty])
    await note_sync_status(lore, output)
    if not (every or as_of):
        await note_expired(lore, output)
