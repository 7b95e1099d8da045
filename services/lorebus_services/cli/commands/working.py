"""Commands for the task at hand. They work on files under the home, and start no node."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.domain.ids import short_id
from lorebus.errors import Refused
from lorebus.lore import Lore
from lorebus.memory.workspace import MIN_ID_CHARS
from lorebus.working import Excerpt, Line, Offloaded, TaskState, WorkingMemory
from lorebus.working.tasks import UnknownTask, task_text
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.render import dim, one_line

MAX_GIST_CHARS = 80

_NO_OUTPUTS = "Nothing is offloaded. Pipe a command into `lorebus offload`."
_RANGE = re.compile(r"(-?\d{1,12})(?:([-:,])(\d{1,12})?)?")


@click.command()
@click.argument("name", required=False)
@click.option("--plan", metavar="TEXT", help="Replaces the plan.")
@click.option("--finding", "findings", multiple=True, metavar="TEXT", help="Adds a finding.")
@click.option("--next", "steps", multiple=True, metavar="TEXT", help="Replaces the next steps.")
@click.option("--drop", is_flag=True, help="Delete the task.")
@with_lore()
async def task(
    lore: Lore,
    output: Output,
    name: str | None,
    plan: str | None,
    findings: tuple[str, ...],
    steps: tuple[str, ...],
    drop: bool,
) -> None:
    """Save, show or list the state of tasks, for any agent to pick up.

    With no NAME it lists the tasks. Those that have no name are shown by their id.

    \b
    Example:
        lorebus task decimals --plan "Move prices to Decimal." --next "Mend the tax tests."
        lorebus task decimals --finding "invoice.py rounds twice."
        lorebus task decimals
    """
    working, saves = lore.working, plan is not None or bool(findings or steps)
    if drop and saves:
        raise click.UsageError("--drop saves nothing. Give one or the other.")
    if drop:
        working.drop_task(name)
        output.result({"outcome": "dropped", "name": name}, lambda: ["Dropped the task."])
    elif saves:
        state = working.save_task(name, plan=plan, findings=findings, next_steps=steps or None)
        output.result({"outcome": "saved", "task": state}, lambda: [f"Saved {_heading(state)}"])
    elif name is None:
        states, expired = working.tasks(), working.expired_task_names()
        output.result({"tasks": states, "expired": expired}, lambda: _listed_tasks(states, expired))
    else:
        state = _named_or_by_id(working, name)
        output.result({"task": state}, lambda: [_heading(state), *map(plain, task_text(state))])


def _named_or_by_id(working: WorkingMemory, given: str) -> TaskState:
    if named := working.load_task(given):
        return named
    for state in working.tasks() if len(given) >= MIN_ID_CHARS else ():
        if state.id.startswith(given):
            return state
    raise UnknownTask(given)


def _heading(state: TaskState) -> str:
    title = click.style(one_line(state.name or short_id(state.id)), fg="yellow")
    about = (count(len(state.findings), "finding"), f"via {state.agent}")
    return f"{title}  {dim(', '.join((*about, time_text(state.saved_at))))}"


def _listed_tasks(states: list[TaskState], expired: list[str]) -> Iterator[str]:
    if not (states or expired):
        yield 'There are no tasks. Save one with `lorebus task NAME --plan "What to do."`.'
    for state in states:
        yield _heading(state)
        if gist := one_line(state.plan or state.next_steps):
            yield f"  {gist[:MAX_GIST_CHARS]}{'…' * (len(gist) > MAX_GIST_CHARS)}"
    if expired:
        yield "Expired, and deleted in time. `lorebus task NAME` shows one, and a save keeps it:"
        yield from (f"  {one_line(name)}" for name in expired)


def _parse_lines(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, int]:
    if text is None:
        return {}
    if not (found := _RANGE.fullmatch(text.strip())):
        raise click.BadParameter("Give a range such as 10-40, 10- or, for the last 50, -50.")
    start, dash, end = found.groups()
    end = end if dash or start.startswith("-") else start
    return {"start": int(start)} | ({"end": int(end)} if end else {})


@click.command()
@click.argument("file", required=False, type=click.Path(readable=False, allow_dash=True))
@click.option("--label", default="", metavar="TEXT", help="What it is, in a few words.")
@click.option("--read", metavar="POINTER", help="Read an output or a kept transcript back.")
@click.option("--lines", callback=_parse_lines, metavar="RANGE", help="Such as 10-40, 10- or -50.")
@click.option("--search", metavar="TEXT", help="Only the lines that hold this, in any case.")
@click.option(
    "--offset", type=click.IntRange(0), metavar="N", help="Characters to skip in the first line."
)
@click.option("--list", "lists", is_flag=True, help="Show what is kept.")
@click.option("--drop", metavar="POINTER", help="Delete an output.")
@with_lore()
async def offload(
    lore: Lore,
    output: Output,
    file: str | None,
    label: str,
    read: str | None,
    lists: bool,
    drop: str | None,
    **asked: Any,
) -> None:
    """Put a large output away behind a short pointer, or read it back.

    It takes a FILE or standard input, and masks secrets.

    \b
    Example:
        make test 2>&1 | lorebus offload --label "test run"
        lorebus offload --read out-3f2a9c1d07be --search FAILED
        lorebus offload --read out-3f2a9c1d07be --lines 120-160
    """
    window = asked.pop("lines") | {name: value for name, value in asked.items() if value}
    if sum(each is not None for each in (file, read, drop, lists or None)) > 1:
        raise click.UsageError("Give only one of FILE, --read, --list and --drop.")
    if read is not None:
        _show(output, lore.working.read(read, **window))
    elif window:
        raise click.UsageError("--lines, --search and --offset go with --read POINTER.")
    elif lists:
        kept = lore.working.outputs()
        output.result({"outputs": kept}, lambda: map(_described, kept) if kept else [_NO_OUTPUTS])
    elif drop is not None:
        lore.working.drop_output(drop)
        output.result({"outcome": "dropped", "pointer": drop}, lambda: ["Dropped the output."])
    else:
        new = _put_away(lore.working, file, label)
        output.result(new, lambda: [f"Offloaded, with pointer {_described(new)}", _how(new)])


def _put_away(working: WorkingMemory, file: str | None, label: str) -> Offloaded:
    if file is None or file == "-":
        if sys.stdin is None or (file is None and sys.stdin.isatty()):
            raise click.UsageError("Give a FILE, or pipe a command into it.")
        return working.offload(sys.stdin.buffer, label=label)
    try:
        with Path(file).open("rb") as source:
            return working.offload(source, label=label or Path(file).name[:MAX_GIST_CHARS])
    except OSError as error:
        raise Refused(f"Cannot read {file}: {error.strerror}.\nCheck the path.") from error


def _described(kept: Offloaded) -> str:
    size = f"{count(kept.lines, 'line')}, {count(kept.bytes, 'byte')}"
    parts = (kept.pointer, one_line(kept.label), dim(f"{size}, until {kept.expires_at:%Y-%m-%d}"))
    return "  ".join(filter(None, parts))


def _how(kept: Offloaded) -> str:
    return f"Read it with `lorebus offload --read {kept.pointer}`, and --lines or --search."


def _numbered(line: Line) -> str:
    text = "…" * bool(line.offset) + plain(line.text) + "…" * line.is_cut
    return f"{dim(f'{line.number}:')} {text}"


def _show(output: Output, excerpt: Excerpt) -> None:
    output.result(excerpt, lambda: map(_numbered, excerpt.lines))
    if excerpt.next_start:
        offset = f" --offset {excerpt.next_offset}" if excerpt.next_offset else ""
        output.aside(f"There is more. Go on with --lines {excerpt.next_start}-{offset}")
    elif not excerpt.lines:
        output.aside(f"No line fits that. There are {excerpt.total_lines:,} in all.")
