"""Commands that add to the log."""

from collections.abc import Iterator
from typing import Any, get_args

import click

from lorebus.base.text import count
from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus.results import Revised, Stored
from lorebus_services.cli.options import (
    cite_option,
    complete_id,
    id_argument,
    parse_time,
    scope_option,
    with_lore,
    yes_option,
)
from lorebus_services.cli.output import Output, plain, require_consent
from lorebus_services.cli.render import card, shown_id, spaced

_REVISED = {
    "confirmed": "Confirmed {}.",
    "corrected": "Corrected {}.",
    "conflict": "Corrected {}, but that conflicts with what is known. See `lorebus conflicts`.",
    "forgotten": "Forgot {}.",
    "erased": "Erased {}.",
    "pinned": "Pinned {}. It will not expire.",
    "unpinned": "Unpinned {}. It expires after 28 days without use.",
}

_QUEUED = "It holds on this machine now, and goes to the team as soon as its bus is back."

_revises = with_lore(outcome="refused", id=None)
_stores = with_lore(outcome="refused", id=None, queued=False, similar=[])


@click.command()
@click.argument("fact")
@click.option("--subject", default="", help="What it is about, in a word or two.")
@cite_option
@click.option("--reason", default="", help="Why it matters.")
@click.option("--sync", is_flag=True, help="The cited places must change together.")
@click.option("--pin", is_flag=True, help="Never let it expire.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="Files that it applies to.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A word to find it by.")
@click.option(
    "--kind",
    type=click.Choice(get_args(Kind)),
    help="A fact (the default), something that happened, or steps to follow.",
)
@click.option(
    "--at",
    "happened_at",
    callback=parse_time,
    metavar="TIME",
    help="When it happened. That makes it an episode.",
)
@scope_option("For the repository (the default), for you everywhere, or for this session.", "repo")
@_stores
async def remember(lore: Lore, output: Output, fact: str, **details: Any) -> None:
    """Store a fact, with the lines of code that show it.

    \b
    Example:
        lorebus remember "Prices are integer cents." --cite src/cart.py:12 \\
            --subject money --reason "Floats lose pennies."
    """
    details["kind"] = details["kind"] or ("episodic" if details["happened_at"] else "semantic")
    stored = await lore.remember(fact, **details)
    is_cited = bool(details["citations"]) or details["scope"] != "repo"
    output.result(stored, lambda: _stored(stored, is_cited=is_cited))


@click.command()
@click.argument("note_id", metavar="ID")
@cite_option
@click.option("--scope", type=click.Choice(["repo", "user"]), default="repo", help="Where to.")
@_stores
async def promote(lore: Lore, output: Output, note_id: str, **details: Any) -> None:
    """Make a session's note a lasting memory.

    \b
    Example:
        lorebus promote 3f2a9c1d --cite src/cart.py:12
    """
    stored = await lore.promote(note_id, **details)
    output.result(stored, lambda: _stored(stored, is_cited=True))


def _stored(stored: Stored, *, is_cited: bool) -> Iterator[str]:
    memory_id = shown_id(str(stored.id))
    if stored.queued:
        yield f"Queued {memory_id}. {_QUEUED}"
    elif stored.outcome == "reinforced":
        yield f"Already known, so {memory_id} was renewed."
    else:
        yield f"Remembered {memory_id}."
        if not is_cited:
            yield "Without --cite, nothing will show when it stops being true."
    yield from _warning(stored.warning)
    if stored.outcome == "conflict":
        yield "\nIt conflicts with what is known. `lorebus conflicts` shows how to settle that.\n"
    elif stored.similar and stored.outcome == "reinforced":
        yield "\nIt is in other words. If yours mean something else, correct it.\n"
    elif stored.similar:
        yield "\nThese are near. If one says the same, forget the new one and confirm that.\n"
    yield from spaced(stored.similar, card)


def _warning(text: str | None) -> list[str]:
    return [click.style(plain(text), fg="yellow")] if text else []


@click.command()
@id_argument
@cite_option
@_revises
async def confirm(lore: Lore, output: Output, memory_id: str, citations: tuple[str, ...]) -> None:
    """Say that a memory is still true of the code as it is now.

    Without --cite, it takes the lines that now stand where the old ones did.

    \b
    Example:
        lorebus confirm 3f2a9c1d
    """
    _report(output, await lore.confirm(memory_id, citations=citations))


@click.command()
@id_argument
@click.argument("fact")
@cite_option
@click.option("--reason", help="Why it matters. The old reason stays only if it still fits.")
@click.option("--subject", help="What it is about. The old subject stays only if it still fits.")
@_revises
async def correct(lore: Lore, output: Output, memory_id: str, fact: str, **details: Any) -> None:
    """Replace what a memory says. It keeps its id and its history.

    \b
    Example:
        lorebus correct 3f2a9c1d "Prices are Decimals." --cite src/cart.py:14
    """
    _report(output, await lore.correct(memory_id, fact, **details))


@click.command()
@id_argument
@click.option("--off", is_flag=True, help="Let it expire again.")
@_revises
async def pin(lore: Lore, output: Output, memory_id: str, off: bool) -> None:
    """Keep a memory from expiring. It is still checked before each use.

    \b
    Example:
        lorebus pin 3f2a9c1d
    """
    _report(output, await lore.pin(memory_id, pinned=not off))


@click.command()
@click.argument("memory_id", metavar="[ID]", required=False, shell_complete=complete_id)
@click.option("--reason", default="", help="Why it no longer holds.")
@click.option("--erase", is_flag=True, help="Also remove its text and history, for good.")
@scope_option("Without an ID, forget all of this scope. It asks first.")
@yes_option("Do not ask.")
@_revises
async def forget(
    lore: Lore,
    output: Output,
    memory_id: str | None,
    reason: str,
    scope: Scope | None,
    yes: bool,
    erase: bool,
) -> None:
    """Stop recalling a memory, or all of a scope. The history stays, unless it is erased.

    \b
    Example:
        lorebus forget 3f2a9c1d --reason "The cart was removed."
        lorebus forget 3f2a9c1d --erase
        lorebus forget --scope user
    """
    if memory_id is not None:
        if scope and (found := (await lore.get(memory_id)).scope) != scope:
            raise Refused(f"That memory's scope is {found}.\nLeave out --scope, or check the id.")
        _report(output, await lore.forget(memory_id, reason=reason, erase=erase))
    elif erase:
        raise click.UsageError("--erase takes one ID at a time.")
    elif scope:
        await _clear(lore, output, scope, reason, yes=yes)
    else:
        raise click.UsageError("Give an ID, or --scope to forget all of a scope.")


async def _clear(lore: Lore, output: Output, scope: Scope, reason: str, *, yes: bool) -> None:
    known = await lore.list(all=True, scope=scope)
    if number := sum(each.status not in ("forgotten", "superseded") for each in known):
        question = f"Forget {count(number, 'memory')}: all of the {scope} scope?"
        require_consent(output, question, yes=yes)
    ids = await lore.clear(scope, reason=reason)
    said = f"Forgot {count(len(ids), 'memory')}."
    output.result({"outcome": "forgotten", "id": None, "ids": ids}, lambda: [said])


def _report(output: Output, revised: Revised) -> None:
    memory_id = shown_id(revised.id)
    lines = [_REVISED[revised.outcome].format(memory_id), *_warning(revised.warning)]
    if revised.pending:
        lines.append("That is pending until the stream's administrator has deleted its messages.")
    output.result(revised, lambda: lines + [f"The write is queued. {_QUEUED}"] * revised.queued)
