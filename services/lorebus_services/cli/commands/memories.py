"""Commands that store, show, revise and forget memories."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, get_args

import click
from msgspec.structs import replace

from lorebus.base.text import count
from lorebus.checkout.conventions import matching_today
from lorebus.domain.events import Kind
from lorebus.domain.ids import Scope
from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus.results import Recalled, Revised, Stored
from lorebus_services.cli.options import (
    cite_option,
    complete_id,
    id_argument,
    note_expired,
    note_sync_status,
    parse_time,
    scope_option,
    take_forgotten_notice,
    with_lore,
    yes_option,
)
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, EXIT_REFUSED, Output, require_consent
from lorebus_services.cli.render import (
    NONE_YET,
    QUEUED,
    card,
    revision,
    short_card,
    shown_id,
    spaced,
    to_commit,
    warning,
)

_revises = with_lore(outcome="refused", id=None)
_stores = with_lore(outcome="refused", id=None, queued=False, similar=[])

_ID = re.compile(r"[0-9a-f]{8,20}")


@click.command()
@click.argument("fact")
@click.option("--subject", default="", help="What it is about, in a word or two.")
@cite_option
@click.option("--reason", default="", help="Why it matters.")
@click.option("--sync", is_flag=True, help="The cited places must change together.")
@click.option("--pin", is_flag=True, help="Never let it expire.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="Files that it applies to.")
@click.option(
    "--forbid",
    default="",
    metavar="REGEX",
    help="What no new line in those files may match. Reviews and the edit hook enforce it.",
)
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
        lorebus remember "Log, and never print." --forbid '\\bprint\\(' --path 'src/**'
    """
    details["kind"] = details["kind"] or ("episodic" if details["happened_at"] else "semantic")
    stored = await lore.remember(fact, **details)
    is_cited = bool(details["citations"]) or details["scope"] != "repo"
    output.result(stored, lambda: _stored(stored, is_cited=is_cited))


@click.command()
@click.argument("note_id", metavar="ID")
@cite_option
@click.option(
    "--scope", type=click.Choice(["repo", "user"]), default="repo", help="The scope that it gets."
)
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
        yield f"Queued {memory_id}. {QUEUED}"
    elif stored.outcome == "reinforced":
        yield f"Already known, so {memory_id} was renewed."
    else:
        yield f"Remembered {memory_id}."
        if not is_cited and stored.matching_lines is None:
            yield "Without --cite, only the paths, identifiers and commands in it are checked."
    if stored.matching_lines is not None:
        yield matching_today(stored.matching_lines)
    yield from to_commit(stored.file)
    yield from warning(stored.warning)
    if stored.outcome == "conflict":
        yield "\nIt conflicts with what is known. `lorebus conflicts` shows how to settle that.\n"
    elif stored.similar and stored.outcome == "reinforced":
        yield "\nIt is in other words. If yours mean something else, correct it.\n"
    elif stored.similar:
        yield "\nThese are near. If one says the same, forget the new one and confirm that.\n"
    yield from spaced(stored.similar, card)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True, shell_complete=complete_id)
@cite_option
@_revises
async def confirm(
    lore: Lore, output: Output, ids: tuple[str, ...], citations: tuple[str, ...]
) -> int:
    """Say that memories are still true of the code as it is now.

    Without --cite, it takes the lines that now stand where the old ones did. If one of several is
    refused, the others are confirmed, and it exits with 1. On a team's bus, a person's
    confirmation also approves a memory that has no evidence in the code.

    \b
    Example:
        lorebus confirm 3f2a9c1d 7be04a52
        lorebus confirm 3f2a9c1d --cite src/cart.py:14
    """
    if len(ids) == 1:
        _report(output, await lore.confirm(ids[0], citations=citations))
        return 0
    if citations:
        raise click.UsageError("--cite belongs to one memory. Confirm that one by itself.")
    results = await lore.confirm_each(ids)
    # Failures come last, so this is the worst.
    worst = next((each for each in reversed(results) if each.error), results[0])
    summary = {"outcome": worst.outcome, "id": None, "error": worst.error, "results": results}
    output.result(summary, lambda: (line for each in results for line in revision(each)))
    return {"refused": EXIT_REFUSED, "failed": EXIT_COULD_NOT_RUN}.get(worst.outcome, 0)


@click.command()
@id_argument
@click.argument("fact")
@cite_option
@click.option("--reason", help="Why it matters. The old reason stays only if it still fits.")
@click.option("--subject", help="What it is about. The old subject stays only if it still fits.")
@click.option("--forbid", metavar="REGEX", help="A new pattern to forbid, or '' for none.")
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
@click.option("--undo", is_flag=True, help="Bring it back, whoever forgot it.")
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
    undo: bool,
) -> None:
    """Stop recalling a memory, or all of a scope. The history stays, unless it is erased.

    \b
    Example:
        lorebus forget 3f2a9c1d --reason "The cart was removed."
        lorebus forget 3f2a9c1d --erase
        lorebus forget --undo 3f2a9c1d
        lorebus forget --scope user
    """
    if undo:
        if memory_id is None or erase or scope or reason:
            raise click.UsageError("--undo takes one ID, and nothing else.")
        _report(output, await lore.unforget(memory_id))
    elif memory_id is not None:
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
    output.result(revised, lambda: revision(revised))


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
    if forgotten := await take_forgotten_notice(lore):
        recalled = replace(recalled, notice="\n".join(filter(None, (recalled.notice, forgotten))))
    output.result(recalled, lambda: _recalled(recalled, " ".join(query)))
    output.aside(recalled.notice)
    if not (recalled.memories or recalled.notice):
        await note_expired(lore, output)


def _recalled(recalled: Recalled, query: str) -> Iterator[str]:
    yield from spaced(recalled.memories, short_card)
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
    own = (each for each in events if each.type != "session-reported")
    published = [each.as_json() for each in own if each.fields.get("cause") != "used"]
    output.result({"memory": memory, "published": published}, lambda: card(memory))


@click.command("list")
@click.option("--all", "every", is_flag=True, help="Stale, expired and forgotten ones too.")
@click.option("--as-of", callback=parse_time, metavar="TIME", help="A past or future time, in UTC.")
@scope_option("Only this scope.")
@click.option("--unapproved", is_flag=True, help="Only those that wait for a person's approval.")
@with_lore()
async def list_(
    lore: Lore,
    output: Output,
    every: bool,
    as_of: datetime | None,
    scope: Scope | None,
    unapproved: bool,
) -> None:
    """Show the active memories, without checking them against the code.

    \b
    Example:
        lorebus list --all --as-of 2027-01-31
        lorebus list --unapproved
    """
    if unapproved and (every or as_of or scope):
        raise click.UsageError("--unapproved does not go with --all, --as-of or --scope.")
    if unapproved:
        memories, empty = await lore.unapproved(), "No memory waits for approval."
    else:
        memories = await lore.list(all=every, as_of=as_of, scope=scope)
        empty = f"There are no {'' if every else 'active '}memories. {NONE_YET}"
    output.result(
        {"memories": memories}, lambda: spaced(memories, short_card) if memories else [empty]
    )
    await note_sync_status(lore, output)
    if not (every or as_of or unapproved):
        await note_expired(lore, output)
