"""Wire the coding agents of a repository, or take that out again."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click
import msgspec

from lorebus.enabling import disable, enable, enabled_root
from lorebus.errors import LorebusError, Refused
from lorebus.evidence.checkout import Checkout
from lorebus.evidence.secrets import mask_secrets
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.sources.results import Imported
from lorebus.view.client import NodeClient
from lorebus.view.questions import ModelTrouble
from lorebus_services.cli.commands import importing, learn
from lorebus_services.cli.options import with_lore
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain
from lorebus_services.cli.render import wrapped
from lorebus_services.wiring.clients import CLIENTS, Client
from lorebus_services.wiring.cloud import CLOUD_AGENT, cloud_agent_advice
from lorebus_services.wiring.plan import Change, Plan, Skipped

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


@click.command()
@click.option(
    "--client",
    "names",
    multiple=True,
    type=click.Choice(list(CLIENTS), case_sensitive=False),
    help="Wire this agent, instead of those that are installed. Repeat it for several.",
)
@click.option("--yes", "-y", is_flag=True, help="Make the changes without asking.")
@click.option("--remove", is_flag=True, help="Take out what init wrote. The memories stay.")
@click.option("--dry-run", is_flag=True, help="Show the changes line by line, and make none.")
@click.option("--no-reminder", is_flag=True, help="Never remind an agent to store what it learnt.")
@with_lore(outcome="refused")
async def init(
    lore: Lore,
    output: Output,
    names: tuple[str, ...],
    yes: bool,
    remove: bool,
    dry_run: bool,
    no_reminder: bool,
) -> int:
    """Give this repository's coding agents the same memory.

    \b
    Example:
        lorebus init
        lorebus init --client claude --client codex --yes
    """
    checkout, clients = Checkout.around(Path.cwd()), _chosen(names, remove=remove)
    was_enabled = enabled_root(checkout.root) is not None
    enabled = not remove or (was_enabled and bool(names))
    plan = _plan(checkout, clients, remove=remove, enabled=enabled, no_reminder=no_reminder)
    report = _draft(lore, plan, clients, enabled=was_enabled)
    if not output.as_json:
        output.lines(_preview(report, enabled=enabled, remove=remove))
    if dry_run:
        output.result(report, lambda: ["", *map(_diff_line, plan.diff()), "Nothing was changed."])
    else:
        if not yes and (plan.changes or enabled != was_enabled):
            _ask(output, report)
        _apply(plan, checkout, report, enabled=enabled, remove=remove)
        if not remove:
            _advise(report, clients)
            report.warnings += await _warm_up(output)
            report.imported = await importing.offer(lore, output, report.warnings, yes=yes)
            report.learnt = await learn.offer(lore, output, report.warnings, yes=yes)
        output.result(report, lambda: _summary(report))
    return EXIT_REFUSED if report.skipped else 0


def _chosen(names: tuple[str, ...], *, remove: bool) -> list[Client]:
    if names:
        return [client for client in CLIENTS.values() if client.name in names]
    return [client for client in CLIENTS.values() if remove or client.is_installed()]


def _plan(
    checkout: Checkout, clients: list[Client], *, remove: bool, enabled: bool, no_reminder: bool
) -> Plan:
    plan = Plan(checkout, Home())
    (plan.unwire if remove else plan.wire)(clients)
    if not enabled:
        plan.drop_launcher()
    if no_reminder:
        plan.silence_reminder()
    return plan


def _draft(lore: Lore, plan: Plan, clients: list[Client], *, enabled: bool) -> Report:
    names = [client.name for client in clients]
    return Report(
        repo=lore.repo, enabled=enabled, clients=names, changes=plan.changes, skipped=plan.skipped
    )


def _ask(output: Output, report: Report) -> None:
    output.on_failure = msgspec.structs.asdict(report) | {"outcome": "refused"}
    if output.as_json or not (sys.stdin and sys.stdin.isatty()):
        cause = "--json asks no questions" if output.as_json else "there is no terminal to ask on"
        raise Refused(f"Nothing was changed, because {cause}.\nRun it again with --yes.")
    try:
        agreed = click.confirm("\nGo ahead?", default=True, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise Refused("Nothing was changed.\nChoose agents with --client, or look with --dry-run.")


def _apply(plan: Plan, checkout: Checkout, report: Report, *, enabled: bool, remove: bool) -> None:
    if not remove:
        enable(Home(), checkout.common_dir)
    elif not enabled:
        disable(checkout.common_dir)
    plan.apply()
    report.outcome = "removed" if remove else "wired"
    report.enabled, report.changes, report.skipped = enabled, plan.changes, plan.skipped


def _advise(report: Report, clients: list[Client]) -> None:
    report.approvals = {client.name: client.approvals for client in clients}
    if {"copilot", "vscode"} & set(report.clients):
        report.cloud_agent = CLOUD_AGENT
    if not clients:
        report.warnings.append("No coding agent was found. Name yours with --client.")


async def _warm_up(output: Output) -> list[str]:
    """Hooks never download, so nats-server and the models are fetched now."""
    try:
        with closing(NodeClient(Home(), notify=output.note, progress=output.progress)) as node:
            trouble = await node.ask(ModelTrouble())
    except LorebusError as error:
        return [f"Agents get no memory until the node starts. {error}"]
    return [trouble] if trouble else []


def _preview(report: Report, *, enabled: bool, remove: bool) -> Iterator[str]:
    titles = ", ".join(CLIENTS[name].title for name in report.clients) or "no agent"
    yield _heading(f"{'Unwiring' if remove else 'Wiring'} {titles} in {plain(report.repo)}")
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


def _summary(report: Report) -> Iterator[str]:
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
    if report.imported:
        yield _heading("\nRules from the instruction files, for every agent")
        yield f"  {importing.tally(report.imported)}"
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
    else:
        yield "Done. Restart your agents. `lorebus doctor` tests each of them."
        yield "The settings are safe to commit. Each teammate opts in with `lorebus init`."


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def _diff_line(line: str) -> str:
    return click.style(plain(mask_secrets(line)), fg={"+": "green", "-": "red"}.get(line[:1]))
