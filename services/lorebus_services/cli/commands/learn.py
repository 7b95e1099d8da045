"""The command that learns sync rules."""

import sys
from collections.abc import Iterator

import click
from click.core import ParameterSource

from lorebus.errors import LorebusError
from lorebus.lore import Lore
from lorebus.results import Memory
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import Output
from lorebus_services.cli.render import card, citation, count, spaced, wrapped

AGENT = "review"


@click.command()
@click.option("--history", is_flag=True, help="From lines that keep changing together.")
@click.option("--diff", is_flag=True, help="From the change that `lorebus review` would look at.")
@click.option("--base", metavar="REF", help="With --diff: what the change started from.")
@click.option("--dry-run", is_flag=True, help="Show the rules, and store none.")
@with_lore()
async def learn(
    lore: Lore, output: Output, history: bool, diff: bool, base: str | None, dry_run: bool
) -> None:
    """Learn which lines must change together, from the history or from one change.

    \b
    Example:
        lorebus learn --history
        lorebus learn --diff --base HEAD~1
    """
    if history == diff:
        raise click.UsageError("Give either --history or --diff.")
    if history and base is not None:
        raise click.UsageError("--base goes with --diff. The history is that of HEAD.")
    lore = _as_reviewer(lore)
    if history:
        memories = await lore.learn_from_history(dry_run=dry_run)
    else:
        memories = await lore.learn_from_diff(base=base, dry_run=dry_run)
    output.result({"memories": memories}, lambda: _summary(memories, history, dry_run))


async def offer(lore: Lore, output: Output, warnings: list[str], *, yes: bool) -> list[str]:
    """For `init`, whose own work stands whatever becomes of this. Return the facts learnt."""
    try:
        if yes or await _is_wanted(lore, output):
            return [each.fact for each in await _as_reviewer(lore).learn_from_history()]
    except LorebusError as error:
        if not any(str(error) in each for each in warnings):
            warnings.append(f"`lorebus learn --history` could not run. {error}")
    return []


async def _is_wanted(lore: Lore, output: Output) -> bool:
    can_ask = not output.as_json and sys.stdin and sys.stdin.isatty()
    if not can_ask or not (found := await lore.learn_from_history(dry_run=True)):
        return False
    shown = f"The git history shows {count(len(found), 'set')} of lines that change together."
    try:
        return click.confirm(f"\n{shown} Have reviews check them?", default=True, err=True)
    except click.Abort:
        return False


def _as_reviewer(lore: Lore) -> Lore:
    is_named = click.get_current_context().get_parameter_source("agent") != ParameterSource.DEFAULT
    return lore if is_named else lore.acting_as(AGENT)


def _summary(memories: list[Memory], history: bool, dry_run: bool) -> Iterator[str]:
    if not memories:
        yield f"{'The history' if history else 'This change'} shows no rule that is not known."
        return
    yield from spaced(memories, _proposed if dry_run else card)
    rules = count(len(memories), "rule")
    if dry_run:
        yield f"\nFound {rules}. Nothing was stored."
    else:
        yield f"\nLearnt {rules}. `lorebus forget ID` turns one down for good."


def _proposed(memory: Memory) -> Iterator[str]:
    yield from wrapped(memory.fact)
    yield from wrapped(f"Why: {memory.reason}")
    for cited in memory.citations:
        yield from citation(cited)
