"""The command `init`: for a repository, or with `--cloud` for a cloud agent's whole machine."""

import asyncio
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click
import msgspec

from lorebus.base.home import Home
from lorebus.base.settings import read_settings
from lorebus.base.text import count
from lorebus.checkout.git_dir import (
    disable,
    disable_everywhere,
    enable,
    enable_everywhere,
    enabled_root,
)
from lorebus.checkout.learning import is_learning, set_learning
from lorebus.checkout.worktrees import Checkout
from lorebus.domain.state import SHARED_FOLDER
from lorebus.errors import LorebusError, Refused, Unavailable
from lorebus.features.imports.items import LEFT_OUT, Imported
from lorebus.language.secrets import mask_secrets
from lorebus.lore import Lore
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.search import KEYWORD_ONLY
from lorebus.node_api.questions.status import LoadModels
from lorebus.results import Shared
from lorebus_services.agents.setup.clients import CLIENTS, Client
from lorebus_services.agents.setup.cloud import (
    UNKNOWN_SOURCE,
    Recipe,
    copilot_settings,
    own_source,
    recipes,
)
from lorebus_services.agents.setup.plan import (
    Plan,
    PlannedChange,
    Skipped,
    exposed_parts,
    ignored_files,
    wired_clients,
)
from lorebus_services.cli.commands.imports import place_of, tally
from lorebus_services.cli.options import with_lore, yes_option
from lorebus_services.cli.output import (
    EXIT_REFUSED,
    Output,
    accepts,
    can_ask,
    plain,
    require_consent,
)
from lorebus_services.cli.render import wrapped
from lorebus_services.node.nats_program import fetch_nats_server
from lorebus_services.node.nats_program.program import RELEASE_TAG

WIDTH_CHARS = 96

MAX_NAMED_FILES = 5
# A long history is learnt from in the background.
LEARNING_WAIT_SECONDS = 6.0

_LEARN = "Learn from the git history what changes together, now and as the default branch moves?"


class InitReport(msgspec.Struct, kw_only=True):
    """What `init` will do or has done, as its JSON shows it."""

    outcome: str = "planned"
    repo: str
    enabled: bool
    clients: list[str]
    changes: list[PlannedChange]
    skipped: list[Skipped]
    # The settings that git ignores, which teammates will therefore not get.
    ignored: list[str] = []
    approvals: dict[str, str] = {}
    cloud_agent: object = None
    cloud_agents: dict[str, Recipe] = {}
    warnings: list[str] = []
    # The facts of the rules that were learnt from the history.
    learnt: list[str] = []
    still_learning: bool = False
    # What became of each rule of the instruction files.
    imported: list[Imported] = []
    shared: Shared | None = None


@click.command()
@click.option(
    "--client",
    "names",
    multiple=True,
    type=click.Choice(list(CLIENTS), case_sensitive=False),
    help="Set up this agent, instead of those that are found. Repeat it for several.",
)
@yes_option("Agree to the changes, the import and the learning.")
@click.option("--remove", is_flag=True, help="Take out what init wrote. The memories stay.")
@click.option("--dry-run", is_flag=True, help="Show the changes line by line, and make none.")
@click.option(
    "--share", is_flag=True, help="Keep the memories in .lorebus/memories, to commit with the code."
)
@click.option(
    "--cloud", is_flag=True, help="In a cloud agent's setup: enable memory for the whole machine."
)
@click.option("--no-reminder", is_flag=True, help="Never remind an agent to store what it learnt.")
@with_lore(outcome="refused")
async def init(
    lore: Lore,
    output: Output,
    names: tuple[str, ...],
    yes: bool,
    remove: bool,
    dry_run: bool,
    share: bool,
    cloud: bool,
    no_reminder: bool,
) -> int:
    """Give this repository's coding agents the same memory.

    It shows what it will change, and asks. It then offers to import the instruction files, and to
    learn from the git history which lines change together.

    \b
    Example:
        lorebus init
        lorebus init --share
        lorebus init --client claude --client codex --yes
    """
    _require_compatible(click.get_current_context().params)
    if cloud:
        await _prepare_machine(output, yes=yes, remove=remove)
        return 0
    checkout = Checkout.around(Path.cwd())
    clients = _chosen(checkout, names, remove=remove)
    was_enabled = enabled_root(checkout.root) is not None
    enabled = not remove or (was_enabled and bool(names))
    plan = Plan(checkout, Home())
    (plan.unwire if remove else plan.wire)(clients)
    if not enabled:
        plan.drop_launcher()
    if no_reminder:
        plan.silence_reminder()
    # A removal looks for leftovers of every client, and names those that were set up.
    named = wired_clients(checkout) if remove and not names else clients
    report = InitReport(
        repo=lore.repo,
        enabled=was_enabled,
        clients=[client.name for client in named],
        changes=plan.changes,
        skipped=plan.skipped,
        ignored=[] if remove else ignored_files(checkout, clients),
        warnings=[] if remove else list(_without_local_settings(checkout, clients)),
    )
    if not output.as_json:
        output.lines(_preview(report, checkout.root, enabled=enabled, remove=remove, share=share))
    if dry_run:
        output.result(report, lambda: ["", *map(_diff_line, plan.diff()), "Nothing was changed."])
    else:
        if not yes and (plan.changes or enabled != was_enabled):
            _ask(output, report)
        _apply(plan, checkout, report, enabled=enabled, remove=remove)
        if not remove:
            await _finish_wiring(output, report)
            await _offer_first_memories(lore, output, report, yes=yes)
            if share or (not yes and _wants_to_share(checkout, output)):
                report.shared = await lore.share()
        # Whoever shares for a named client follows the manual's steps for its cloud agent.
        output.result(report, lambda: _summary(report, with_cloud=share and bool(names)))
    return EXIT_REFUSED if report.skipped else 0


def _require_compatible(given: dict[str, Any]) -> None:
    if given["share"] and given["remove"]:
        raise click.UsageError("--share and --remove contradict each other. Give one.")
    if given["cloud"] and any(map(given.get, ("names", "dry_run", "share", "no_reminder"))):
        raise click.UsageError("--cloud changes no repository. It takes only --yes or --remove.")


async def _prepare_machine(output: Output, *, yes: bool, remove: bool) -> None:
    """Enable memory in each checkout of this machine, and fetch what hooks never do.

    A setup script may run once for many later clones, so nothing is kept in a checkout, and no
    process is left running.
    """
    home = Home()
    if remove:
        disable_everywhere(home)
        said = "Memory is enabled only where `lorebus init` has run."
        output.result({"outcome": "removed", "warnings": []}, lambda: [said])
        return
    question = "Enable memory in every repository on this machine, as suits a cloud agent's?"
    require_consent(output, question, yes=yes)
    enable_everywhere(home)
    fetching_server = asyncio.to_thread(fetch_nats_server, output.note)
    _, has_model = await asyncio.gather(fetching_server, _fetch_model(home, output))
    warnings = [] if has_model else [f"{KEYWORD_ONLY}: the embedding model is off or out of reach."]
    said = "Memory is enabled in every repository on this machine."
    output.result({"outcome": "wired", "warnings": warnings}, lambda: [*map(plain, warnings), said])


async def _fetch_model(home: Home, output: Output) -> bool:
    """Fetch the embedding model, unless it stalls. One task stores too little to need the judge."""
    from lorebus_services.search.models.files import embedding_files
    from lorebus_services.search.models.model import OFF, Loader

    if (name := read_settings(home).model.strip()).lower() == OFF:
        return False
    files = Loader(
        "embedding model", lambda on_bytes, _: embedding_files(name, on_bytes), lambda found: found
    )
    return await files.get(output.progress) is not None


def _chosen(checkout: Checkout, names: tuple[str, ...], *, remove: bool) -> list[Client]:
    if names:
        return [client for client in CLIENTS.values() if client.name in names]
    wired = wired_clients(checkout)
    return [each for each in CLIENTS.values() if remove or each in wired or each.is_installed()]


def _without_local_settings(checkout: Checkout, clients: list[Client]) -> Iterator[str]:
    for part in exposed_parts(checkout, clients):
        yield (
            f"Git would commit {part.path}, so it gets no {part.what}. Start the agent at the "
            "repository's root, or untrack and ignore that file and run `lorebus init` again."
        )


def _ask(output: Output, report: InitReport) -> None:
    output.on_failure = msgspec.structs.asdict(report) | {"outcome": "refused"}
    if not can_ask(output):
        cause = "--json asks no questions" if output.as_json else "there is no terminal to ask on"
        raise Refused(f"Nothing was changed, because {cause}.\nRun it again with --yes.")
    if not accepts(output, "Go ahead?"):
        raise Refused("Nothing was changed.\nChoose agents with --client, or look with --dry-run.")


def _apply(
    plan: Plan, checkout: Checkout, report: InitReport, *, enabled: bool, remove: bool
) -> None:
    if not remove:
        enable(Home(), checkout.common_dir)
    elif not enabled:
        disable(checkout.common_dir)
        set_learning(checkout, agreed=False)
    plan.apply()
    report.outcome = "removed" if remove else "wired"
    report.enabled, report.changes, report.skipped = enabled, plan.changes, plan.skipped


async def _finish_wiring(output: Output, report: InitReport) -> None:
    """Add what the user must still do, and fetch nats-server and the models: hooks never do."""
    report.approvals = {name: CLIENTS[name].approvals for name in report.clients}
    if {"copilot", "vscode"} & set(report.clients):
        report.cloud_agent = copilot_settings(own_source())
    report.cloud_agents = recipes(report.clients, own_source(), RELEASE_TAG)
    if report.ignored:
        report.warnings.append(
            f"Git ignores {', '.join(report.ignored)}, so teammates and other worktrees will not "
            f"get that. To share it, run `git add -f {' '.join(report.ignored)}`."
        )
    if not report.clients:
        report.warnings.append("No coding agent was found. Name yours with --client.")
    try:
        with closing(NodeClient(Home(), notify=output.note, progress=output.progress)) as node:
            if trouble := await node.ask(LoadModels()):
                report.warnings.append(trouble)
    except LorebusError as error:
        report.warnings.append(f"Agents get no memory until the node starts. {error}")


async def _offer_first_memories(
    lore: Lore, output: Output, report: InitReport, *, yes: bool
) -> None:
    """Offer to import rules and learn from the history. If that fails, the wiring stands."""
    with _warning_of_failure("lorebus import", report):
        if yes or (can_ask(output) and await _wants_rules(lore, output)):
            report.imported = [each async for each in lore.import_files()]
            faults = (r for r in report.imported if r.error and not r.error.startswith(LEFT_OUT))
            report.warnings += [f"{place_of(each)}: {each.error}" for each in faults]
    with _warning_of_failure("lorebus learn --history", report):
        is_agreed = yes or is_learning(Checkout.around(Path.cwd()))
        if is_agreed or (can_ask(output) and accepts(output, _LEARN)):
            learning = await lore.keep_learning(wait_seconds=LEARNING_WAIT_SECONDS)
            report.learnt, report.still_learning = list(learning.facts), not learning.is_done
            if learning.error:
                raise Unavailable(learning.error)


@contextmanager
def _warning_of_failure(command: str, report: InitReport) -> Iterator[None]:
    try:
        yield
    except LorebusError as error:
        if not any(str(error) in each for each in report.warnings):
            report.warnings.append(f"`{command}` could not run. {error}")


async def _wants_rules(lore: Lore, output: Output) -> bool:
    new = [each async for each in lore.import_files(dry_run=True) if each.outcome == "created"]
    files = Counter(each.path for each in new)
    found = [f"{count(n, 'rule')} in {path}" for path, n in files.most_common(MAX_NAMED_FILES)]
    if others := len(files) - len(found):
        found.append(f"and more in {count(others, 'other file')}")
    return bool(new) and accepts(output, f"Found {', '.join(found)}. Give them to every agent?")


def _wants_to_share(checkout: Checkout, output: Output) -> bool:
    question = f"Share the memories with your team, as files in {SHARED_FOLDER} that you commit?"
    is_open = can_ask(output) and not (checkout.root / SHARED_FOLDER).exists()
    return is_open and accepts(output, question)


def _sharing(shared: Shared) -> Iterator[str]:
    yield _heading("\nShared with everyone who has the code")
    written, left = count(len(shared.written), "file"), len(shared.left_out)
    if shared.written:
        yield f"  Wrote {written} to {shared.folder}. Read them, and commit the folder."
    else:
        yield f"  Commit {shared.folder}. Each new memory is written there as a file."
    if left:
        yield f"  Left out {left:,} that `lorebus check` does not find valid here."


def _preview(
    report: InitReport, root: Path, *, enabled: bool, remove: bool, share: bool
) -> Iterator[str]:
    titles = ", ".join(CLIENTS[name].title for name in report.clients)
    verb = "Removing lorebus from" if remove else "Setting up"
    doing = f"{verb} {titles}" if titles else f"{'Disabling' if remove else 'Enabling'} memory"
    yield _heading(f"{doing} in {plain(str(root))}")
    width = max((len(change.path) for change in report.changes), default=0)
    for change in report.changes:
        what = click.style(change.what, dim=True)
        yield f"  {change.action:<8}{plain(change.path):<{width}}  {what}"
    yield from (f"  {'skip':<8}{plain(each.path)}: {plain(each.reason)}" for each in report.skipped)
    if share:
        yield f"  {'write':<8}{SHARED_FOLDER}  {click.style('one file for each memory', dim=True)}"
    if enabled != report.enabled:
        yield f"  {'enable' if enabled else 'disable':<8}memory for agents in this repository"
    elif not (report.changes or share):
        shared = " Files that another agent uses stay." if remove and enabled else ""
        yield f"  There is nothing to change.{shared}"


def _summary(report: InitReport, *, with_cloud: bool) -> Iterator[str]:
    approvals = report.approvals if report.changes else {}
    if approvals:
        yield _heading("\nWhat each agent will ask you")
    for name, text in approvals.items():
        label = f"  {CLIENTS[name].title:<13}"
        yield from textwrap.wrap(
            text, WIDTH_CHARS, initial_indent=label, subsequent_indent=" " * 15
        )
    yield from _cloud_recipes(report) if with_cloud else ()
    if news := [each for each in report.imported if each.outcome != "reinforced"]:
        yield _heading("\nRules from the instruction files, for every agent")
        for path in dict.fromkeys(each.path for each in news):
            yield f"  {plain(path)}: {tally([each for each in news if each.path == path])}"
    if report.learnt:
        yield _heading("\nLearnt from the history, for `lorebus review`")
        yield from (line for fact in report.learnt for line in wrapped(fact))
    if report.still_learning:
        yield "\nLearning from the history goes on in the background. `lorebus list` shows it."
    if report.shared:
        yield from _sharing(report.shared)
    yield ""
    yield from (f"{click.style('Warning:', fg='yellow')} {plain(w)}" for w in report.warnings)
    yield from _last_words(report)
    if report.cloud_agents and (report.changes or report.shared) and not with_cloud:
        named = " ".join(f"--client {name}" for name in report.cloud_agents)
        yield f"For agents in the cloud, `lorebus init --share {named}` prints the steps."


def _cloud_recipes(report: InitReport) -> Iterator[str]:
    for recipe in report.cloud_agents.values():
        yield _heading(f"\nFor {recipe.title}")
        for number, step in enumerate(recipe.steps, 1):
            yield from (f"  {number}. {step.do}", *(f"       {plain(each)}" for each in step.paste))
    if report.cloud_agents and own_source() == UNKNOWN_SOURCE:
        yield "\nReplace URL_OF_LOREBUS with the address from which you would clone lorebus."


def _last_words(report: InitReport) -> Iterator[str]:
    for each in report.skipped:
        yield plain(f"{each.path} was left alone: {each.reason}.")
    if report.skipped:
        yield "Mend that, then run this command again."
    elif report.outcome == "removed":
        yield "Done. The memories stay."
    elif report.clients:
        restart = " Restart your agents." if report.changes else ""
        yield f"Done.{restart} `lorebus doctor` tests each agent."
        committing = "" if report.ignored else "The settings are safe to commit. "
        yield f"{committing}Each teammate opts in with `lorebus init`."
        if not (report.shared or (Checkout.around(Path.cwd()).root / SHARED_FOLDER).exists()):
            yield "To share the memories through the repository too, run `lorebus init --share`."


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def _diff_line(line: str) -> str:
    return click.style(plain(mask_secrets(line)), fg={"+": "green", "-": "red"}.get(line[:1]))
