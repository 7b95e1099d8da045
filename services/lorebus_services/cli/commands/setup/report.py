"""What `init` will do and has done: its JSON, and the same for people."""

import textwrap
from collections.abc import Iterator

import click
import msgspec

from lorebus.evidence.secrets import mask_secrets
from lorebus.sources.results import Imported
from lorebus_services.cli.commands.importing import tally
from lorebus_services.cli.output import plain
from lorebus_services.cli.render import wrapped
from lorebus_services.wiring.clients import CLIENTS
from lorebus_services.wiring.cloud import cloud_agent_advice
from lorebus_services.wiring.plan import Change, Skipped

WIDTH_CHARS = 96


class Report(msgspec.Struct, kw_only=True):
    outcome: str = "planned"
    repo: str
    enabled: bool
    clients: list[str]
    changes: list[Change]
    skipped: list[Skipped]
    approvals: dict[str, str] = {}
    cloud_agent: object = None
    warnings: list[str] = []
    # The facts of the rules that were learnt from the history.
    learnt: list[str] = []
    # What became of each rule of the instruction files.
    imported: list[Imported] = []


def preview(report: Report, *, enabled: bool, remove: bool) -> Iterator[str]:
    titles = ", ".join(CLIENTS[name].title for name in report.clients)
    doing = f"{'Unwiring' if remove else 'Wiring'} {titles}" if titles else "Enabling memory"
    yield _heading(f"{doing} in {plain(report.repo)}")
    width = max((len(change.path) for change in report.changes), default=0)
    for change in report.changes:
        what = click.style(change.what, dim=True)
        yield f"  {change.action:<8}{plain(change.path):<{width}}  {what}"
    yield from (f"  {'skip':<8}{plain(each.path)}: {plain(each.reason)}" for each in report.skipped)
    if enabled != report.enabled:
        yield f"  {'enable' if enabled else 'disable':<8}memory for agents in this repository"
    elif not report.changes:
        shared = " Files that a wired agent shares stay." if remove and enabled else ""
        yield f"  There is nothing to change.{shared}"


def summary(report: Report) -> Iterator[str]:
    if report.approvals:
        yield _heading("\nWhat each agent will ask you")
    for name, text in report.approvals.items():
        label = f"  {CLIENTS[name].title:<13}"
        yield from textwrap.wrap(
            text, WIDTH_CHARS, initial_indent=label, subsequent_indent=" " * 15
        )
    if report.cloud_agent:
        yield _heading("\nFor Copilot's cloud agent")
        yield from (f"  {line}" for line in cloud_agent_advice())
    if news := [each for each in report.imported if each.outcome != "reinforced"]:
        yield _heading("\nRules from the instruction files, for every agent")
        for path in dict.fromkeys(each.path for each in news):
            yield f"  {plain(path)}: {tally([each for each in news if each.path == path])}"
    if report.learnt:
        yield _heading("\nLearnt from the history, for `lorebus review`")
        yield from (line for fact in report.learnt for line in wrapped(fact))
    yield ""
    yield from (f"{click.style('Warning:', fg='yellow')} {plain(w)}" for w in report.warnings)
    yield from _last_words(report)


def _last_words(report: Report) -> Iterator[str]:
    for each in report.skipped:
        yield plain(f"{each.path} was left alone: {each.reason}.")
    if report.skipped:
        yield "Mend that, then run this command again."
    elif report.outcome == "removed":
        yield "Done. The memories stay."
    elif report.clients:
        yield "Done. Restart your agents. `lorebus doctor` tests each of them."
        yield "The settings are safe to commit. Each teammate opts in with `lorebus init`."


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def diff_line(line: str) -> str:
    return click.style(plain(mask_secrets(line)), fg={"+": "green", "-": "red"}.get(line[:1]))
