"""Commands that keep memories true: `check`, `renew`, `conflicts` and `resolve`."""

from collections import Counter
from collections.abc import Collection, Iterator

import click
from msgspec.structs import asdict

from lorebus.base.text import count
from lorebus.domain.ids import short_id
from lorebus.features.llm.reports import Judged, Judgement
from lorebus.lore import Lore
from lorebus.results import Fixed, Memory, OpenConflict, Renewed
from lorebus_services.cli.options import cite_option, note_expired, note_sync_status, with_lore
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, EXIT_REFUSED, Output
from lorebus_services.cli.render import (
    NONE_YET,
    card,
    label,
    one_line,
    revision,
    shown_id,
    spaced,
    wrapped,
)
from lorebus_services.cli.walk import can_walk, walk


@click.command()
@click.option("--all", "every", is_flag=True, help="Show the memories that hold, too.")
@click.option(
    "--judge",
    is_flag=True,
    help="Have the language model that you have set confirm, correct or forget memories.",
)
@click.option("--fix", is_flag=True, help="Apply the corrections that the code proves.")
@click.option("--dry-run", is_flag=True, help="With --fix or --judge: show what it would do.")
@click.option("--no-input", is_flag=True, help="At a terminal, only list what needs a look.")
@with_lore()
async def check(
    lore: Lore, output: Output, every: bool, judge: bool, fix: bool, dry_run: bool, no_input: bool
) -> int:
    """Check every memory against this checkout.

    At a terminal it walks through those that need a look, and asks about each. Exits
    with 1 if any is left, so that CI can run it.

    \b
    Example:
        lorebus check
        lorebus check --fix
        lorebus check --judge --dry-run
    """
    if dry_run and not (judge or fix):
        raise click.UsageError("--dry-run goes with --fix or --judge.")
    if judge and fix:
        raise click.UsageError("Run --fix first, and then --judge for what is left.")
    error = None
    if judge:
        judged = await lore.judge(dry_run=dry_run)
        output.result(judged, lambda: _judged(judged, every=every, dry_run=dry_run))
        memories, error = judged.memories, judged.error
    else:
        may_walk = can_walk(output) and not (no_input or dry_run)
        fixed = await lore.fix(dry_run=dry_run) if fix else None
        memories, error = await _check(lore, output, fixed, every=every, may_walk=may_walk)
    if error and not output.as_json:
        output.fail(f"{error} The next run goes on from here.", refused=False)
    await note_sync_status(lore, output)
    await note_expired(lore, output)
    if error:
        return EXIT_COULD_NOT_RUN
    return EXIT_REFUSED if any(each.review for each in memories) or await lore.mistakes() else 0


async def _check(
    lore: Lore, output: Output, fixed: Fixed | None, *, every: bool, may_walk: bool
) -> tuple[list[Memory], str | None]:
    """Report the fixes and the verdicts. Return the memories, and why a fix could not run."""
    memories = fixed.memories if fixed else await lore.check()
    results = (each.result for each in (fixed.fixes if fixed else ()) if each.result)
    error = next((each.error for each in results if each.outcome == "failed"), None)
    left, walked = [each for each in memories if each.review], set[str]()
    if output.as_json:
        more = asdict(fixed) | {"left": [m.id for m in left], "error": error} if fixed else {}
        more |= {"mistakes": mistakes} if (mistakes := await lore.mistakes()) else {}
        output.json({"memories": memories} | more)
        return memories, error
    output.lines(_fixes(fixed) if fixed else ())
    if left and may_walk and not error:
        walked = await walk(lore, output, left)
        memories = await lore.check()
    output.lines(_checked(memories, every=every, but=walked))
    if not fixed and (number := sum(bool(m.review and m.review.suggestion) for m in memories)):
        output.lines([f"`lorebus check --fix` applies {count(number, 'suggestion')}."])
    return memories, error


def _fixes(fixed: Fixed) -> Iterator[str]:
    for each in fixed.fixes:
        yield from revision(each.result) if each.result else [f"Would correct {shown_id(each.id)}."]
        yield from (*wrapped(f"Was: {each.was}"), *wrapped(f"Now: {each.fact}"), "")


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
    yield f"{shown_id(each.id)}  {outcome}"
    correction = each.correction and f"Correction: {each.correction}"
    for text in filter(None, (each.fact, correction, each.why and f"Why: {each.why}")):
        yield from wrapped(text)
    yield ""


def _checked(memories: list[Memory], *, every: bool, but: Collection[str] = ()) -> Iterator[str]:
    if not memories:
        yield f"There are no memories to check. {NONE_YET}"
        return
    wanted = (each for each in memories if (every or each.review) and each.id not in but)
    if shown := sorted(wanted, key=lambda each: bool(each.review)):
        yield from spaced(shown, card)
        yield ""
    verdicts = Counter(str(each.verdict) for each in memories)
    tally = ", ".join(f"{number:,} {label(verdict)}" for verdict, number in verdicts.most_common())
    yield f"Checked {count(len(memories), 'memory')}: {tally}."
    if "uncited" in verdicts:
        yield "Uncited means unchecked: there are no cited lines to check it by."
    if waiting := sum(bool(each.unapproved) for each in memories):
        yield f"Waiting for approval: {waiting:,}. `lorebus list --unapproved` shows them."
    if "elsewhere" in verdicts:
        yield "Elsewhere means about code that this checkout does not have, such as another branch."


@click.command()
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@with_lore()
async def renew(lore: Lore, output: Output, dry_run: bool) -> None:
    """Bring back every expired memory that still holds in this checkout.

    \b
    Example:
        lorebus renew
    """
    renewed = await lore.renew(dry_run=dry_run)
    output.result(renewed, lambda: _renewed(renewed))


def _renewed(renewed: Renewed) -> Iterator[str]:
    if renewed.left:
        yield "These stay expired. They do not hold here, or a newer memory has taken their place."
        yield "`lorebus confirm ID` brings one back.\n"
        yield from spaced(renewed.left, card)
        yield ""
    done = "Would renew" if renewed.dry_run else "Renewed"
    yield f"{done} {count(len(renewed.ids), 'memory')}." + " That is queued." * renewed.queued


@click.command()
@with_lore()
async def conflicts(lore: Lore, output: Output) -> None:
    """Show the memories that disagree, side by side with their evidence.

    \b
    Example:
        lorebus conflicts
    """
    found = await lore.conflicts()
    output.result({"conflicts": found}, lambda: _conflicts(found))
    await note_sync_status(lore, output)


def _conflicts(found: list[OpenConflict]) -> Iterator[str]:
    for conflict in found:
        conflict_id = short_id(conflict.id)
        yield click.style(f"Conflict {conflict_id}: {one_line(conflict.reason)}", bold=True)
        for number, memory in enumerate(conflict.memories, 1):
            heading, *rest = card(memory)
            yield from (f"\n  {number}. {heading}", *(f"   {line}" for line in rest))
        yield f"\n  Keep one or both:  lorebus resolve {conflict_id} --keep 1|2|both"
        yield f"  Replace both:      lorebus resolve {conflict_id} --replace 'THE FACT'\n"
    yield f"{count(len(found), 'open conflict')}."


@click.command()
@click.argument("conflict_id", metavar="CONFLICT")
@click.option("--keep", metavar="1|2|both|ID", help="The side to keep. The other is dropped.")
@click.option("--replace", "fact", metavar="FACT", help="Drop both, and say this instead.")
@cite_option
@click.option("--reason", help="With --replace: why it matters, if that changed.")
@with_lore()
async def resolve(
    lore: Lore,
    output: Output,
    conflict_id: str,
    keep: str | None,
    fact: str | None,
    citations: tuple[str, ...],
    reason: str | None,
) -> None:
    """Settle a conflict: keep one side, keep both, or replace both.

    \b
    Example:
        lorebus resolve 9c41d07e --keep 2
    """
    if (keep is None) == (fact is None) or (keep and (citations or reason)):
        raise click.UsageError("Give --keep, or else --replace with any --cite and --reason.")
    left = await lore.resolve(
        conflict_id, keep=keep, replace=fact, citations=citations, reason=reason, warn=output.note
    )
    output.result(
        {"conflicts": left}, lambda: [f"Resolved. {count(len(left), 'open conflict')} left."]
    )
