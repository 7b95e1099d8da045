"""Put the roster into effect, and say what is left where that cannot be done from here.

The record is saved first and all else is derived from it, so `apply` finishes whatever a crash or
an absent server left undone.
"""

import asyncio
import os
import re
import shlex
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from lorebus.base.files import write_private
from lorebus.errors import DiskTrouble, LorebusError, Unavailable
from lorebus.features.team.invitation import login_of
from lorebus.log.address import BusAddress, Credentials
from lorebus.log.link import PATIENCE_SECONDS, ApiError, Bus, Interrupted, Link, patiently
from lorebus.log.login_check import server_version
from lorebus.log.rights import Forbidden
from lorebus.log.server_versions import Version, unsafe_because
from lorebus.log.streams import stream_state
from lorebus.log.subjects import stream_name
from lorebus_services.node.nats_program import find_nats_server
from lorebus_services.node.nats_program.program import StepFailed, output_of
from lorebus_services.team_admin.folder import Team, TeamFolder, write_config
from lorebus_services.team_admin.layout import Server
from lorebus_services.team_admin.projector import write_projector_config
from lorebus_services.team_admin.roster import OPERATOR
from lorebus_services.team_admin.server_config import (
    ACCOUNTS_CONF,
    RELOADER,
    SYNC_CONF,
    SYNC_SETTING,
)

CONSUMER_NOT_FOUND = 10014
# A consumer that goes by itself within this time is left to.
SHORT_LIVED_SECONDS = 300

# For a server that reads this very folder. A container may see a change a moment late.
RELOAD_SECONDS = 10.0
POLL_SECONDS = 0.05
ASK_AGAIN_SECONDS = 1.0

State = Literal["current", "behind", "unreachable"]

CHECK_SECONDS = 30.0
# With a server away a new stream cannot be placed, so there is little to wait for.
SHORT_PATIENCE_SECONDS = 2.0


class ReloadState(msgspec.Struct, frozen=True):
    name: str
    url: str
    state: State
    trouble: str | None = None
    # Known of a server that let the operator in.
    version: Version | None = None


class Applied(msgspec.Struct, frozen=True, kw_only=True):
    in_effect: bool
    servers: list[ReloadState]
    # What the operator still has to do.
    remains: list[str]
    # A server may be serving by the old roster. One that is merely stopped is not.
    is_at_risk: bool


class OperatorLogin:
    """Opens the operator's own connections to the servers."""

    def __init__(self, folder: TeamFolder, team: Team) -> None:
        self.folder, self.team = folder, team

    @asynccontextmanager
    async def bus(self, login: str, urls: Sequence[str]) -> AsyncIterator[Bus]:
        with self.folder.scratch() as scratch:  # A link reads its login from files.
            credentials, ca = Path(scratch, "login.json"), Path(scratch, "ca.pem")
            write_private(credentials, msgspec.json.encode(Credentials(login, self.team.password)))
            write_private(ca, (self.team.ca or "").encode())
            address = BusAddress(
                url=urls[0],
                peers=tuple(urls[1:]),
                principal=OPERATOR,
                credentials=str(credentials),
                repo=login,
                ca=str(ca) if self.team.ca else None,
            )
            bus = Bus.at(address)
            try:
                yield bus
            finally:
                await bus.close()


async def apply(
    folder: TeamFolder,
    team: Team,
    repos: Collection[str],
    *,
    sweep: bool = False,
    always_reload: bool = False,
) -> Applied:
    """Save the team, reload its servers, and see to the streams of `repos`. Hold the lock."""
    accounts, access = team.accounts, OperatorLogin(folder, team)
    _check(folder, accounts.text)
    folder.save(team)
    servers = team.layout.servers
    for server in servers:
        write_config(team.layout, folder.config_of(server) / ACCOUNTS_CONF, accounts.text.encode())
    reloading = (
        reload(access, each, accounts.version_login, always=always_reload) for each in servers
    )
    reloads = await asyncio.gather(*reloading)
    failures = await _maintain_streams(access, reloads, repos, sweep)
    # Any sooner, and the projector would make a stream before its account exists.
    if all(each.state != "behind" for each in reloads):
        write_projector_config(folder, team)
    late = [pair for pair in zip(servers, reloads, strict=True) if pair[1].state != "current"]
    faults = durability_faults(folder, team, reloads)
    return Applied(
        in_effect=not (late or failures),
        servers=reloads,
        remains=[*(" ".join(_remedy(folder, team, *each)) for each in late), *failures, *faults],
        is_at_risk=any(now.state == "behind" or not server.is_loopback for server, now in late),
    )


def _check(folder: TeamFolder, text: str) -> None:
    """Have nats-server test the accounts. With bad ones it would serve on, but never restart."""
    program = None
    with suppress(Unavailable):
        program = find_nats_server()
    if program is None:
        return
    try:
        with tempfile.NamedTemporaryFile("w", dir=folder.operator, suffix=".conf") as draft:
            Path(draft.name).write_text(text, encoding="ascii")
            output_of([program.path, "-t", "-c", draft.name], timeout_seconds=CHECK_SECONDS)
    except StepFailed as error:
        raise Unavailable(
            f"{program.path} does not accept the new accounts: {error}. Nothing was changed.\n"
            "Set LOREBUS_NATS_SERVER to the version that your servers run."
        ) from error
    except OSError as error:
        raise DiskTrouble(folder.operator, error) from error


async def reload_state(access: OperatorLogin, server: Server, version_login: str) -> ReloadState:
    """Learn by logging in whether a server has loaded the current accounts."""
    try:
        async with access.bus(version_login, [server.url]) as bus:
            version = server_version(await bus.link())
    except Forbidden:
        return ReloadState(server.name, server.url, "behind")
    except Interrupted as error:
        return ReloadState(server.name, server.url, "unreachable", str(error))
    return ReloadState(server.name, server.url, "current", version=version)


async def reload(
    access: OperatorLogin, server: Server, version_login: str, *, always: bool
) -> ReloadState:
    """Have a server read its files again, if it needs to: a reload checks every connection."""
    before = await reload_state(access, server, version_login)
    if before.state == "current" and not always:
        return before
    is_here = _signal_reload(access.folder, server)
    if before.state == "unreachable":
        return await reload_state(access, server, version_login) if is_here else before
    shares_files = is_here or access.team.layout.in_containers
    deadline = time.monotonic() + (RELOAD_SECONDS if shares_files else ASK_AGAIN_SECONDS)
    while True:
        if not is_here:
            await _ask_to_reload(access, server)
        # A reload also ends the connections that are just being made.
        status = await reload_state(access, server, version_login)
        if status.state == "current" or time.monotonic() > deadline:
            return status
        await asyncio.sleep(POLL_SECONDS if is_here else ASK_AGAIN_SECONDS)


def _signal_reload(folder: TeamFolder, server: Server) -> bool:
    """Send the server SIGHUP, and return whether it runs on this machine."""
    if pid := folder.pid_of(server):
        with suppress(OSError):
            os.kill(pid, signal.SIGHUP)
            return True
    return False


async def _ask_to_reload(access: OperatorLogin, server: Server) -> None:
    """Ask for a reload over NATS. The login that follows tells whether it worked."""
    with suppress(Interrupted, Forbidden):
        async with access.bus(RELOADER, [server.url]) as bus:
            link = await bus.link()
            server_id = link.client._server_info["server_id"]  # nats-py has no property for it.
            await link.guard(link.request(f"$SYS.REQ.SERVER.{server_id}.RELOAD"))


async def _maintain_streams(
    access: OperatorLogin, reloads: list[ReloadState], repos: Collection[str], sweep: bool
) -> list[str]:
    states = [each.state for each in reloads]
    if "behind" in states or 2 * states.count("current") < len(states):
        return []
    patience = SHORT_PATIENCE_SECONDS if "unreachable" in states else PATIENCE_SECONDS
    failures: list[str] = []
    for repo in repos:
        try:
            await _maintain_stream(access, repo, 0 if failures else patience, sweep=sweep)
        except LorebusError as error:
            why = str(error).partition("\n")[0].rstrip(".")
            failures.append(f"The stream of {repo} is not ready: {why}. Run `lorebus team apply`.")
    return failures


async def _maintain_stream(
    access: OperatorLogin, repo: str, patience_seconds: float, *, sweep: bool
) -> None:
    async def attempt(link: Link) -> None:
        await stream_state(link, repo)
        if sweep:
            await _sweep(link, repo, {OPERATOR, *access.team.roster.repos[repo]})

    async with access.bus(login_of(OPERATOR, repo), access.team.layout.urls) as bus:
        await patiently(bus, attempt, patience_seconds)


async def _sweep(link: Link, repo: str, principals: Collection[str]) -> None:
    """Delete abandoned consumers. One outlives its login, and does not say whose it is."""
    for each in await _consumers(link, repo):
        if _is_abandoned(each, principals):
            try:
                await link.api(f"CONSUMER.DELETE.{stream_name(repo)}.{each['name']}")
            except ApiError as error:
                if error.code != CONSUMER_NOT_FOUND:
                    raise


async def _consumers(link: Link, repo: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    while True:
        page = await link.api(f"CONSUMER.LIST.{stream_name(repo)}", {"offset": len(found)})
        found += page["consumers"] or ()
        if not page["consumers"] or len(found) >= page["total"]:
            return found


def _is_abandoned(consumer: dict[str, Any], principals: Collection[str]) -> bool:
    config = consumer["config"]
    if target := config.get("deliver_subject"):
        inboxes = tuple(f"_INBOX_{each}." for each in principals)
        return not (target.startswith(inboxes) and consumer.get("push_bound"))
    is_short_lived = 0 < config.get("inactive_threshold", 0) <= SHORT_LIVED_SECONDS * 10**9
    return not (is_short_lived or consumer.get("num_waiting"))


def durability_faults(
    folder: TeamFolder, team: Team, reloads: Sequence[ReloadState]
) -> Iterator[str]:
    """Name the servers that could lose an acknowledged write, and how to mend each.

    Only a start mends these. A server whose `sync.conf` changes under it refuses every reload,
    and so every revocation.
    """
    for server, status in zip(team.layout.servers, reloads, strict=True):
        sync = folder.config_of(server) / SYNC_CONF
        version, in_cluster = status.version, team.layout.is_cluster
        why = version and unsafe_because(version, in_cluster=in_cluster)
        if why or not _syncs(sync):
            yield (
                f"{server.name}: {why or 'It does not sync each write to disk.'} Stop it, and "
                "start it with `lorebus team serve`. If you start it yourself, stop it, put "
                f"`{SYNC_SETTING}` in {sync} and any copy, and start a current nats-server."
            )


def _syncs(sync_conf: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rf"(?m)^\s*{SYNC_SETTING}", sync_conf.read_text(errors="replace")))
    return False


def _remedy(folder: TeamFolder, team: Team, server: Server, status: ReloadState) -> Iterator[str]:
    config = folder.config_of(server)
    if status.state == "behind":
        yield f"{server.name} still serves by the old rights."
        yield f"If it runs elsewhere, copy {config} there. Then run `lorebus team apply`."
        return
    yield f"{server.name} does not have this yet: {status.trouble}."
    yield f"It reads it when it starts: {how_to_start(folder, team)}"
    if not (server.is_loopback or team.layout.in_containers):
        yield f"(if it runs elsewhere, copy {config} there, then run `lorebus team apply`)"


def how_to_start(folder: TeamFolder, team: Team) -> str:
    if team.layout.in_containers:
        return shlex.join(["docker", "compose", "--env-file", str(folder.compose_env), "up", "-d"])
    which = " --node N" if team.layout.is_spread else ""
    return shlex.join(["lorebus", "team", "serve", "--dir", str(folder.root)]) + which
