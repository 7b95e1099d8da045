"""Try each part that lorebus needs, and name a remedy under each fault."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

import click
import msgspec

from lorebus.base.home import Home
from lorebus.checkout.git import ask_git
from lorebus.checkout.history import History
from lorebus.checkout.repository import identify
from lorebus.checkout.worktrees import Checkout, NotARepository
from lorebus.domain.ids import TRIAL_REPO, short_id
from lorebus.errors import LorebusError, Unavailable
from lorebus.log.server_versions import OLDEST_SUPPORTED, dotted
from lorebus.lore import Lore
from lorebus.memory.status import loss_notice, refusal_notice
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.status import LoadModels
from lorebus_services.agents.setup.checks import (
    check_client,
    check_enabled,
    check_launcher,
    check_timing,
)
from lorebus_services.agents.setup.clients import Client
from lorebus_services.agents.setup.plan import wired_clients
from lorebus_services.agents.setup.trust import obstacles
from lorebus_services.cli.output import Output, plain
from lorebus_services.node.nats_program import find_nats_server

LOW_DISK_BYTES = 100 * 2**20
MAX_NAMED_MEMORIES = 20

Level = Literal["ok", "warning", "error"]

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


class Check(msgspec.Struct, frozen=True):
    name: str
    level: Level
    detail: str
    fix: str | None = None


async def diagnose(lore: Lore, output: Output) -> list[Check]:
    checks: list[Check] = []
    with _trying("home", checks):
        checks.append(_home())
    with _trying("round trip", checks):
        checks.append(await _round_trip(output))
    is_working = checks[-1].level == "ok"
    with _trying("nats-server", checks):
        checks.append(_server())
    if is_working:
        with _trying("model", checks, level="warning"):
            checks.append(await _model(output))
    with _trying("repository", checks, level="warning"):
        checks.append(_repository(lore))
    if is_working and checks[-1].name == "repository" and checks[-1].level == "ok":
        with _trying("view", checks):
            checks.append(await _view(lore))
        with suppress(LorebusError):  # The check of the view has said why.
            checks += await _uncited(lore)
    if is_working:
        with suppress(NotARepository):  # The check of the repository has said so.
            checks += _agents(Checkout.around(Path.cwd()))
    return checks


def report(checks: list[Check]) -> Iterator[str]:
    for check in checks:
        level = click.style(f"{check.level:<8}", fg=_COLOURS[check.level])
        yield f"{level}{click.style(f'{check.name:<13}', bold=True)}{plain(check.detail)}"
        yield from (f"{'':<21}{line}" for line in plain(check.fix or "").splitlines())


@contextmanager
def _trying(name: str, checks: list[Check], level: Level = "error") -> Iterator[None]:
    try:
        yield
    except LorebusError as error:
        detail, _, fix = str(error).partition("\n")
        checks.append(Check(name, level, detail, fix or None))


def _home() -> Check:
    home = Home()
    home.prepare()
    free = shutil.disk_usage(home.root).free
    detail = f"{home.root}, {free // 2**20:,} MB free"
    if free < LOW_DISK_BYTES:
        return Check("home", "warning", detail, "Free some space: a full disk stops new memories.")
    return Check("home", "ok", detail)


def _server() -> Check:
    program = find_nats_server()
    if program is None:
        raise Unavailable("There is none.\nInstall it, or set LOREBUS_NATS_SERVER to its path.")
    detail = f"{program.path}, version {dotted(program.version)}"
    if not program.is_supported:
        newer = f"Put {dotted(OLDEST_SUPPORTED)} or newer on PATH, then run `lorebus down`."
        fix = f"Its makers no longer support it. {newer}"
        return Check("nats-server", "warning", detail, fix)
    return Check("nats-server", "ok", detail)


async def _round_trip(output: Output) -> Check:
    """Store and recall a fact in a scratch repository, so that the user's log holds no trial."""
    began, word = time.perf_counter(), f"trial{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as folder:
        ask_git(Path(folder), "init", "--quiet")
        Path(folder, "trial.txt").write_text(f"{word}\n", encoding="utf-8")
        async with Lore(folder, repo=TRIAL_REPO, agent="doctor", notify=output.note) as lore:
            stored = await lore.remember(f"trial.txt says {word}.", citations="trial.txt:1")
            recalled = await lore.recall(word, limit=1)
            await lore.forget(str(stored.id))
    if [memory.id for memory in recalled.memories] != [stored.id]:
        raise Unavailable("A stored memory did not come back.\nRun `lorebus down`, and try again.")
    took_ms = 1000 * (time.perf_counter() - began)
    return Check(
        "round trip", "ok", f"stored, projected, verified and recalled in {took_ms:.0f} ms"
    )


async def _model(output: Output) -> Check:
    with closing(NodeClient(Home(), notify=output.note, progress=output.progress)) as node:
        if trouble := await node.ask(LoadModels()):
            raise Unavailable(trouble)
    return Check("model", "ok", "recall goes by meaning, and similar facts are compared")


def _repository(lore: Lore) -> Check:
    checkout = Checkout.around(Path.cwd())
    remote = identify(checkout).remote
    history = History(checkout, remote)
    if history.head and history.default_tip is None:
        fix = f"Run `git remote set-head {remote} --auto`." if remote else "Name it main."
        detail = f"{lore.repo} has no known default branch, so checks here are not shared"
        return Check("repository", "warning", detail, fix)
    return Check("repository", "ok", lore.repo)


def _agents(checkout: Checkout) -> list[Check]:
    checks: list[Check] = []
    with _trying("agents", checks, level="warning"):
        check_enabled(checkout)
        with _trying("launcher", checks):
            checks.append(Check("launcher", "ok", check_launcher(checkout, Home())))
            checks += _clients(checkout)
    return checks


def _clients(checkout: Checkout) -> list[Check]:
    checks: list[Check] = []
    with _trying("hooks", checks, level="warning"):
        checks.append(Check("hooks", "ok", check_timing(checkout, Home())))
    if not (clients := wired_clients(checkout)):
        fix = "Run `lorebus init`, or name yours with `--client`."
        checks.append(Check("agents", "warning", "none is set up in this checkout", fix))
    for client in clients:
        with _trying(client.name, checks):
            checks.append(_client(client, checkout))
    return checks


def _client(client: Client, checkout: Checkout) -> Check:
    detail = check_client(client, checkout, Home())
    if not (found := obstacles(client, checkout)):
        return Check(client.name, "ok", detail)
    why = " and ".join(each.what for each in found)
    fixes = "\n".join(each.fix for each in found)
    return Check(client.name, "warning", f"set up, but it will skip hooks or tools: {why}", fixes)


async def _uncited(lore: Lore) -> list[Check]:
    if not (exposures := (await lore.scrub(dry_run=True)).memories):
        return []
    exposures.sort(key=lambda each: not each.words)
    named = ", ".join(f"{short_id(e.id)} ({e.paths[0]})" for e in exposures[:MAX_NAMED_MEMORIES])
    more = len(exposures) - MAX_NAMED_MEMORIES
    detail = f"these hold words or hashes from outside their citation: {named}"
    fix = "`lorebus scrub --dry-run` shows the words, and `lorebus scrub` takes them out."
    return [Check("uncited", "warning", detail + f" and {more:,} more" * (more > 0), fix)]


async def _view(lore: Lore) -> Check:
    overview = await lore.status()
    if overview.view.team is None or overview.view.team.online:
        # A server may count a message that it can no longer read. Only a reading shows that.
        replayed, overview = await lore.replay(verify=True), await lore.status()
        if not (replayed.matches or replayed.lost_events):
            return Check("view", "warning", "it differs from the log", "Run `lorebus replay`.")
    if lost := overview.view.lost_events:
        fix = (
            "Run `lorebus restore` to put them back.\n"
            "If they were deleted on purpose, `lorebus replay --drop-lost` gives them up."
        )
        return Check("log", "error", loss_notice(lost), fix)
    detail = f"{overview.view.events:,} events, {overview.view.set_aside:,} invalid messages"
    if old := overview.former_name:
        return Check("view", "warning", f"its memories are under {old}", "See `lorebus status`.")
    if (team := overview.view.team) and not team.online:
        level: Level = "warning" if team.may_read else "error"
        return Check(
            "team", level, str(team.trouble), "Check the network, or ask the bus's operator."
        )
    if team and team.refused:
        detail = refusal_notice(team.refused)
        return Check("team", "warning", detail, "See `lorebus team outbox`.")
    if overview.view.gaps:
        fix = (
            "Unless they were deleted on purpose, the server's store is damaged.\n"
            "Run `lorebus restore` on a machine that still has them, or `lorebus restore BACKUP`."
        )
        return Check("view", "warning", f"{overview.view.gaps:,} events are gone from the log", fix)
    if overview.view.set_aside:
        fix = "Some program publishes messages that are not lorebus events. They do no harm."
        return Check("view", "warning", detail, fix)
    return Check("view", "ok", detail)
