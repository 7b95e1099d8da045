"""The command that learns: sync rules from git, and memories from a transcript."""

from collections.abc import Iterator
from pathlib import Path

import click

from lorebus.base.text import count
from lorebus.features.llm.reports import Learnt
from lorebus.lore import Lore
from lorebus.results import Memory
from lorebus_services.cli.options import as_reviewer, with_lore
from lorebus_services.cli.output import EXIT_COULD_NOT_RUN, Output
from lorebus_services.cli.render import card, citation, label, one_line, spaced, wrapped


@click.command()
@click.option("--history", is_flag=True, help="From lines that keep changing together.")
@click.option("--diff", is_flag=True, help="From the change that `lorebus review` would look at.")
@click.option("--base", metavar="REF", help="With --diff: what the change started from.")
@click.option(
    "--transcript",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="From an agent's conversation, which is sent to the language model that you have set.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be learnt, and store nothing.")
@with_lore()
async def learn(
    lore: Lore,
    output: Output,
    history: bool,
    diff: bool,
    base: str | None,
    transcript: Path | None,
    dry_run: bool,
) -> int:
    """Learn from the git history, from one change, or from a conversation.

    The history and a change show which lines must change together. A transcript needs a language
    model: set LOREBUS_LLM_URL, LOREBUS_LLM_MODEL and, if it has one, LOREBUS_LLM_KEY.

    \b
    Transcripts are in:
        ~/.claude/projects/*/*.jsonl
        ~/.codex/sessions/*/*/*/rollout-*.jsonl
        ~/.copilot/session-state/*/events.jsonl
        ~/.gemini/tmp/*/chats/session-*

    \b
    Example:
        lorebus learn --history
        lorebus learn --diff --base HEAD~1
        lorebus learn --transcript session.jsonl --dry-run
    """
    if history + diff + (transcript is not None) != 1:
        raise click.UsageError("Give either --history or --diff, or --transcript FILE.")
    if not diff and base is not None:
        raise click.UsageError("--base goes with --diff. The history is that of HEAD.")
    if transcript is not None:
        return await _from_transcript(lore, output, transcript, dry_run=dry_run)
    lore = as_reviewer(lore)
    if history:
        memories = await lore.learn_from_history(dry_run=dry_run)
    else:
        memories = await lore.learn_from_diff(base=base, dry_run=dry_run)
    output.result({"memories": memories}, lambda: _summary(memories, history, dry_run))
    return 0


async def _from_transcript(lore: Lore, output: Output, path: Path, *, dry_run: bool) -> int:
    learnt = await lore.learn_from_transcript(path, dry_run=dry_run)
    output.result(learnt, lambda: _extracted(learnt, dry_run))
    if learnt.error and not output.as_json:
        output.fail(f"{learnt.error} The next run goes on from here.", refused=False)
    return EXIT_COULD_NOT_RUN if learnt.error else 0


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


def _extracted(learnt: Learnt, dry_run: bool) -> Iterator[str]:
    yield from spaced(learnt.memories, _drawn if dry_run else card)
    yield from [""] if learnt.memories else []
    for each in learnt.rejected:
        yield from (f"{label('rejected')}  {one_line(each.fact)}", *wrapped(each.why), "")
    memories = count(len(learnt.memories), "memory")
    rejected = f", and rejected {len(learnt.rejected):,}" if learnt.rejected else ""
    yield (
        f"Found {memories}{rejected}. Nothing was stored."
        if dry_run
        else f"Learnt {memories}{rejected}."
    )
    if learnt.chunks_skipped:
        yield f"Skipped {count(learnt.chunks_skipped, 'chunk')} that an earlier run finished."
    if learnt.damaged_rows:
        yield f"Skipped {count(learnt.damaged_rows, 'damaged row')}."


def _drawn(memory: Memory) -> Iterator[str]:
    yield f"{label(' '.join(memory.tags))}  {one_line(memory.subject)}".rstrip()
    for text in (memory.fact, *memory.notes):
        yield from wrapped(text)
    for cited in memory.citations:
        yield from citation(cited)
