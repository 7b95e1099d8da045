"""Put the roster into effect, and say what is left where that cannot be done from here.

The record is saved first and all else is derived from it, so `apply` finishes whatever a crash or
an absent server left undone.
"""

import asyncio
import shlex
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.bus.retry import PATIENCE_SECONDS
from lorebus.errors import DiskTrouble, LorebusError, Unavailable
from lorebus_services.node.nats_program import find_nats_server
from lorebus_services.node.nats_program.command import StepFailed, output_of
from lorebus_services.operating.access import Access
from lorebus_services.operating.durability import durability_faults
from lorebus_services.operating.folder import Team, TeamFolder, hand_over
from lorebus_services.operating.layout import Server
from lorebus_services.operating.reloading import Standing, reload
from lorebus_services.operating.seating import write_seats
from lorebus_services.operating.server_files import ACCOUNTS_CONF
from lorebus_services.operating.upkeep import keep_up

CHECK_SECONDS = 30.0
# With a server away a new stream cannot be placed, so there is little to wait for.
SHORT_PATIENCE_SECONDS = 2.0


class Applied(msgspec.Struct, frozen=True, kw_only=True):
    in_effect: bool
    servers: list[Standing]
    # What the operator still has to do.
    remains: list[str]
    # A server may be serving by the old roster. One that is merely stopped is not.
    is_at_risk: bool


async def apply(
    folder: TeamFolder,
    team: Team,
    repos: Collection[str],
    *,
    sweep: bool = False,
    always_reload: bool = False,
) -> Applied:
    """Call it in a turn. `repos` are those whose streams are seen to."""
    accounts, access = team.accounts, Access(folder, team)
    _check(folder, accounts.text)
    folder.save(team)
    servers = team.layout.servers
    for server in servers:
        hand_over(team.layout, folder.config_of(server) / ACCOUNTS_CONF, accounts.text.encode())
    reloads = (reload(access, each, accounts.witness, always=always_reload) for each in servers)
    standings = await asyncio.gather(*reloads)
    unkept = await _keep_up(access, standings, repos, sweep)
    if all(each.state != "behind" for each in standings):
        write_seats(folder, team)  # Or the projector would make a stream before its account.
    late = [pair for pair in zip(servers, standings, strict=True) if pair[1].state != "current"]
    faults = durability_faults(folder, team, standings)
    return Applied(
        in_effect=not (late or unkept),
        servers=standings,
        remains=[*(_remedy(folder, team, *each) for each in late), *unkept, *faults],
        is_at_risk=any(_may_be_serving(*each) for each in late),
    )


def _check(folder: TeamFolder, text: str) -> None:
    """A server would go on serving with a file that it cannot read, but never start again."""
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


async def _keep_up(
    access: Access, standings: list[Standing], repos: Collection[str], sweep: bool
) -> list[str]:
    states = [each.state for each in standings]
    if "behind" in states or 2 * states.count("current") < len(states):
        return []
    patience = SHORT_PATIENCE_SECONDS if "unreachable" in states else PATIENCE_SECONDS
    unkept: list[str] = []
    for repo in repos:
        try:
            await keep_up(access, repo, 0 if unkept else patience, sweep=sweep)
        except LorebusError as error:
            why = str(error).partition("\n")[0].rstrip(".")
            unkept.append(f"The stream of {repo} is not ready: {why}. Run `lorebus team apply`.")
    return unkept


def _may_be_serving(server: Server, standing: Standing) -> bool:
    return standing.state == "behind" or not server.is_loopback


def _remedy(folder: TeamFolder, team: Team, server: Server, standing: Standing) -> str:
    return " ".join(_steps(folder, team, server, standing))


def _steps(folder: TeamFolder, team: Team, server: Server, standing: Standing) -> Iterator[str]:
    config = folder.config_of(server)
    if standing.state == "behind":
        yield f"{server.name} still serves by the old rights."
        yield f"If it runs elsewhere, copy {config} there. Then run `lorebus team apply`."
        return
    yield f"{server.name} does not have this yet: {standing.trouble}."
    yield f"It reads it when it starts: {how_to_start(folder, team)}"
    if not (server.is_loopback or team.layout.in_containers):
        yield f"(if it runs elsewhere, copy {config} there, then run `lorebus team apply`)"


def how_to_start(folder: TeamFolder, team: Team) -> str:
    if team.layout.in_containers:
        return shlex.join(["docker", "compose", "--env-file", str(folder.compose_env), "up", "-d"])
    which = " --node N" if team.layout.is_spread else ""
    return shlex.join(["lorebus", "team", "serve", "--dir", str(folder.root)]) + which
