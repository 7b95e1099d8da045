"""The command that judges a change by the memories."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lorebus.draft import Draft
from lorebus.features.review.change import MAX_PATCH_BYTES
from lorebus.lore import Lore
from lorebus.results import Finding, Reviewed
from lorebus_services.cli.options import as_reviewer, note_standing, with_lore
from lorebus_services.cli.output import EXIT_REFUSED, Output
from lorebus_services.cli.render import short, wrapped
from lorebus_services.review.formats import as_annotations, as_markdown, as_sarif
from lorebus_services.review.wording import (
    LEARN_COMMAND,
    inert,
    place,
    sentence,
    summary,
    unsaid_fact,
)

_FOR_TOOLS = {"markdown": as_markdown, "github": as_annotations, "sarif": as_sarif}
_COLOURS = {"error": "red", "warning": "yellow", "note": "blue", "fixed": "green"}


def _read_patch(ctx: click.Context, _: click.Parameter, path: str | None) -> bytes | None:
    """Before the event loop starts, so that Ctrl-C ends a wait for standard input."""
    if path is None or ctx.resilient_parsing:
        return None
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        name = "standard input" if path == "-" else click.format_filename(path)
        raise click.UsageError(f"Cannot read a patch from {name}: {error.strerror}.") from error


def _read_change(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    return _read_patch(ctx, param, text) if text == "-" else text


def _choose_format(ctx: click.Context, _: click.Parameter, name: str | None) -> str | None:
    """Before the other options, so that a mistake in one of them comes as JSON too."""
    output = ctx.ensure_object(Output)
    if output.as_json and name not in (None, "json"):
        raise click.UsageError(f"--json and --format {name} ask for two formats. Give one.")
    output.as_json |= name == "json"
    return name


@click.command()
@click.argument("change", metavar="[RANGE|-]", required=False, callback=_read_change)
@click.option("--base", metavar="REF", help="Compare with where the change left this branch.")
@click.option("--staged", is_flag=True, help="Review what the next commit would hold.")
@click.option(
    "--patch",
    type=click.Path(readable=False, allow_dash=True),
    callback=_read_patch,
    metavar="FILE",
    help="Review a patch.",
)
@click.option(
    "--memories",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Judge by this file from `lorebus export`, with no node, bus or model.",
)
@click.option("--fix", is_flag=True, help="Write the suggested lines to the working tree.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", *_FOR_TOOLS], case_sensitive=False),
    is_eager=True,
    callback=_choose_format,
    help="For people (text), programs, a pull-request comment, annotations or code scanning.",
)
@with_lore()
async def review(lore: Lore, output: Output, form: str | None, **asked: Any) -> int:
    """Find the places that a change forgot, and the memories that it touches.

    It reviews the working tree against the default branch. RANGE is A..B or one commit, and - is
    a patch on standard input. Exits with 1 if a finding is an error.

    \b
    Example:
        lorebus review --base origin/main --fix
    """
    reviewed = await as_reviewer(lore).review(**_arguments(**asked))
    if form in _FOR_TOOLS:
        # As bytes, because these are UTF-8 whatever the terminal's encoding is.
        click.echo(_FOR_TOOLS[form](reviewed).encode())
    else:
        output.result(reviewed, lambda: _for_people(reviewed, fixing=asked["fix"]))
    if not asked["memories"]:  # A review from an export needs no node.
        await note_standing(lore, output)
    return EXIT_REFUSED if any(each.level == "error" for each in reviewed.findings) else 0


def _arguments(change: str | bytes | None, patch: bytes | None, **rest: Any) -> dict[str, Any]:
    if sum((change is not None, patch is not None, rest["staged"])) > 1:
        raise click.UsageError("That names several changes. Give a range, -, --patch or --staged.")
    if isinstance(change, bytes):
        return rest | {"patch": change}
    return rest | {"range": change, "patch": patch}


def _for_people(reviewed: Reviewed, *, fixing: bool) -> Iterator[str]:
    for finding in reviewed.fixed:
        yield from _finding(finding, "fixed")
    for finding in reviewed.findings:
        yield from _finding(finding, finding.level)
    for draft in reviewed.proposals:
        yield from _proposal(draft)
    if not fixing and any(each.suggestion is not None for each in reviewed.findings):
        yield "--fix writes the suggested lines to the working tree."
    yield click.style(summary(reviewed), bold=True)


def _finding(finding: Finding, label: str) -> Iterator[str]:
    level = click.style(label, fg=_COLOURS[label], bold=True)
    source = click.style(f"{finding.rule}, memory {inert(short(finding.memory))}", dim=True)
    yield f"{level}  {click.style(place(finding), fg='cyan')}  {source}"
    yield from _indented(sentence(finding.message))
    if finding.suggestion is not None:
        yield click.style(f"  + {inert(finding.suggestion)}", fg="green")
    if fact := unsaid_fact(finding):
        yield from (click.style(line, dim=True) for line in _indented(fact))
    yield ""


def _proposal(draft: Draft) -> Iterator[str]:
    cited = [draft.citations] if isinstance(draft.citations, str) else draft.citations
    yield f"{click.style('proposed rule', fg='magenta', bold=True)}  {inert(', '.join(cited))}"
    yield from _indented(sentence(draft.fact))
    yield f"  Store it with `{LEARN_COMMAND}`."
    yield ""


def _indented(text: str) -> Iterator[str]:
    """Hooks run in CI too, where a line that starts with `::` is a command, however indented."""
    return (f"  \\{line.lstrip()}" if line.lstrip()[:2] == "::" else line for line in wrapped(text))
