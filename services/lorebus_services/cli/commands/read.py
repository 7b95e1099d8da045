"""Commands that show memories."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any, get_args

import click

from lorebus.domain.events import Kind
from lorebus.domain.scope import Scope
from lorebus.llm.results import Judged, Judgement
from lorebus.lore import Lore
from lorebus.results import Memory, Recalled
from lorebus_services.cli.options import parse_time, scope_option, with_lore
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, EXIT_REFUSED, Output
from lorebus_services.cli.render import card, count, label, short, spaced, wrapped

_NONE_YET = 'Store one with `lorebus remember "A fact." --cite PATH:LINE`.'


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
    output.result(recalled, lambda: _recalled(recalled))
    if recalled.notice and not output.as_json:
        output.note(recalled.notice)


def _recalled(recalled: Recalled) -> Iterator[str]:
    yield from spaced(recalled.memories, card)
    if recalled.left_out:
        yield f"\n{recalled.left_out:,} more did not fit."
    elif not recalled.memories:
        yield "No valid memory matches."
    if recalled.needs_review:
        yield click.style("\nWithheld until someone confirms or corrects them:\n", bold=True)
        yield from spaced(recalled.needs_review, card)


@click.command()
@click.option("--all", "every", is_flag=True, help="Show the memories that hold, too.")
@click.option(
    "--judge",
    is_flag=True,
    help="Have the language model that you have set confirm, correct or retire memories.",
)
@click.option("--dry-run", is_flag=True, help="With --judge: show what it would do.")
@with_lore()
async def check(lore: Lore, output: Output, every: bool, judge: bool, dry_run: bool) -> int:
    """Check every memory against this checkout.

    Exits with 1 if any is stale or suspect, so that CI can run it.

    \b
    Example:
        lorebus check
        lorebus check --judge --dry-run
    """
    if judge:
        return await _judge(lore, output, every=every, dry_run=dry_run)
    if dry_run:
        raise click.UsageError("--dry-run goes with --judge.")
    memories = await lore.check()
    output.result({"memories": memories}, lambda: _checked(memories, every=every))
    return EXIT_REFUSED if any(each.review for each in memories) else 0


async def _judge(lore: Lore, output: Output, *, every: bool, dry_run: bool) -> int:
    judged = await lore.judge(dry_run=dry_run)
    output.result(judged, lambda: _judged(judged, every=every, dry_run=dry_run))
    if judged.error and not output.as_json:
        output.fail(f"{judged.error} The next run goes on from here.", refused=False)
    if judged.error:
        return EXIT_COULD_NOT_RUN
    return EXIT_REFUSED if any(each.review for each in judged.memories) else 0


def _judged(judged: Judged, *, every: bool, dry_run: bool) -> Iterator[str]:
    for each in judged.judgements:
        if every or (each.verdict, each.outcome) != ("valid", "confirmed"):
            yield from _judgement(each)
    outcomes = Counter[str](each.outcome for each in judged.judgements)
    outcomes["upheld before"] = judged.unchanged
    tally = ", ".join(f"{number:,} {name}" for name, number in outcomes.items() if number)
    if tally:
        yield f"Judged: {tally}." + (" That was a dry run: nothing was changed." * dry_run)
        yield ""
    yield from _checked(judged.memories, every=every)


def _judgement(each: Judgement) -> Iterator[str]:
    is_undone = each.outcome in ("left", "rejected") and each.proposed not in (None, "unsure")
    wish = f" (the model would {each.proposed} it)" if is_undone else ""
    outcome = f"{label(each.verdict)}, {label(each.outcome)}{wish}"
    yield f"{click.style(short(each.id), fg='yellow')}  {outcome}"
    correction = each.correction and f"Correction: {each.correction}"
    for text in filter(None, (each.fact, correction, each.why and f"Why: {each.why}")):
        yield from wrapped(text)
    yield ""


def _checked(memories: list[Memory], *, every: bool) -> Iterator[str]:
    if not memories:
        yield f"There are no memories to check. {_NONE_YET}"
        return
    if shown := sorted((m for m in memories if every or m.review), key=lambda m: bool(m.review)):
        yield from spaced(shown, card)
        yield ""
    verdicts = Counter(str(each.verdict) for each in memories)
    tally = ", ".join(f"{number:,} {label(verdict)}" for verdict, number in verdicts.most_common())
    yield f"Checked {count(len(memories), 'memory', 'memories')}: {tally}."
    if "elsewhere" in verdicts:
        yield "Elsewhere means about code that this checkout does not have, such as another branch."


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
    empty = f"There are no {'' if every else 'active '}memories. {_NONE_YET}"
    output.result({"memories": memories}, lambda: spaced(memories, card) if memories else [empty])
