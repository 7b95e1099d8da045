"""Wire the coding agents of a repository, or take that out again."""

from contextlib import closing
from pathlib import Path

import click
import msgspec

from lorebus.enabling import disable, enable, enabled_root
from lorebus.errors import LorebusError, Refused
from lorebus.evidence.checkout import Checkout
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.view.client import NodeClient
from lorebus.view.questions import ModelTrouble
from lorebus_services.cli.asking import accepts, can_ask
from lorebus_services.cli.commands.setup.offers import offer_first_memories
from lorebus_services.cli.commands.setup.report import Report, diff_line, preview, summary
from lorebus_services.cli.options import with_lore, yes_option
from lorebus_services.cli.output import EXIT_REFUSED, Output
from lorebus_services.wiring.clients import CLIENTS, Client
from lorebus_services.wiring.cloud import CLOUD_AGENT
from lorebus_services.wiring.plan import Plan, wired_clients


@click.command()
@click.option(
    "--client",
    "names",
    multiple=True,
    type=click.Choice(list(CLIENTS), case_sensitive=False),
    help="Wire this agent, instead of those that are installed or wired. It may be repeated.",
)
@yes_option("Agree to the changes, the import and the learning.")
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

    It shows what it will change, and asks. It then offers to import the instruction files, and to
    learn from the git history which lines change together.

    \b
    Example:
        lorebus init
        lorebus init --client claude --client codex --yes
    """
    checkout = Checkout.around(Path.cwd())
    clients = _chosen(checkout, names, remove=remove)
    was_enabled = enabled_root(checkout.root) is not None
    enabled = not remove or (was_enabled and bool(names))
    plan = _plan(checkout, clients, remove=remove, enabled=enabled, no_reminder=no_reminder)
    report = _draft(lore, plan, clients, enabled=was_enabled)
    if not output.as_json:
        output.lines(preview(report, enabled=enabled, remove=remove))
    if dry_run:
        output.result(report, lambda: ["", *map(diff_line, plan.diff()), "Nothing was changed."])
    else:
        if not yes and (plan.changes or enabled != was_enabled):
            _ask(output, report)
        _apply(plan, checkout, report, enabled=enabled, remove=remove)
        if not remove:
            _advise(report, clients)
            report.warnings += await _warm_up(output)
            await offer_first_memories(lore, output, report, yes=yes)
        output.result(report, lambda: summary(report))
    return EXIT_REFUSED if report.skipped else 0


def _chosen(checkout: Checkout, names: tuple[str, ...], *, remove: bool) -> list[Client]:
    if names:
        return [client for client in CLIENTS.values() if client.name in names]
    wired = wired_clients(checkout)
    return [each for each in CLIENTS.values() if remove or each in wired or each.is_installed()]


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
    if not can_ask(output):
        cause = "--json asks no questions" if output.as_json else "there is no terminal to ask on"
        raise Refused(f"Nothing was changed, because {cause}.\nRun it again with --yes.")
    if not accepts(output, "Go ahead?"):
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
