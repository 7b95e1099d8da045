"""What the operator of a team runs to set its bus up, and to keep it running.

Each command imports what it needs, so that a member's commands load no cryptography.
"""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lorebus.base.home import Home
from lorebus.base.text import count
from lorebus.features.team.invitation import DEFAULT_PORT
from lorebus_services.cli.commands.team.outcomes import operator_in, operator_options, report
from lorebus_services.cli.output import Output, plain
from lorebus_services.team_admin.layout import DEFAULT_ROUTE_PORT, MAX_PORT, Server, lay_out

if TYPE_CHECKING:
    from lorebus_services.team_admin.creation import OwnCertificate
    from lorebus_services.team_admin.folder import Team, TeamFolder
    from lorebus_services.team_admin.operator import Outcome

_FILE = click.Path(path_type=Path, readable=False)
_PORT = click.IntRange(1, MAX_PORT)
_cert = click.option("--cert", type=_FILE, help="Your own certificate and its chain, as PEM.")
_key = click.option("--key", type=_FILE, help="Its key.")


@click.command()
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Where members reach the bus (localhost). Give three for a cluster on three machines.",
)
@click.option("--nodes", type=click.Choice([1, 3]), default=1, help="3 for a cluster on one host.")
@click.option(
    "--port", type=_PORT, default=DEFAULT_PORT, metavar="PORT", help="For members (4222)."
)
@click.option(
    "--route-port", type=_PORT, default=DEFAULT_ROUTE_PORT, metavar="PORT", help="For peers (6222)."
)
@click.option("--compose", is_flag=True, help="The servers will run from compose.yaml.")
@_cert
@_key
@click.option("--ca", type=_FILE, help="The authority of --cert, if it is a private one.")
@operator_options
def init(
    output: Output, root: Path, hosts: Sequence[str], nodes: int, compose: bool, **more: Any
) -> None:
    """Write the configuration of a team's bus, with TLS, into a new folder.

    \b
    Example:
        lorebus team init --host bus.example.com
        lorebus team init --host bus.example.com --nodes 3 --compose
    """
    from lorebus_services.node.nats_program import fetch_nats_server, find_nats_server
    from lorebus_services.team_admin.creation import found
    from lorebus_services.team_admin.processes import require_safe

    folder, own = operator_in(root).folder, _own(more["cert"], more["key"], more["ca"])
    layout = lay_out(hosts, nodes, more["port"], more["route_port"], in_containers=compose)
    if not compose and find_nats_server():  # Without one, `serve` fetches it and checks.
        require_safe(fetch_nats_server(output.note), layout)
    team = found(folder, layout, own)
    servers = [{"name": s.name, "url": s.url, "folder": folder.of(s)} for s in layout.servers]
    result = {"dir": folder.root, "servers": servers, "syncs": True}
    output.result(result, lambda: map(plain, _founded(folder, team)))


def _founded(folder: "TeamFolder", team: "Team") -> Iterator[str]:
    from lorebus_services.team_admin.apply import how_to_start

    yield f"Wrote {folder.root}, for {', '.join(team.layout.urls)}. Keep it private."
    if team.layout.servers[0].is_loopback:
        yield "Only this machine can reach that. For a team, start over with --host."
    yield "\nNext:"
    yield f"  {how_to_start(folder, team)}"
    yield "  lorebus team add REPO"
    yield "  lorebus team grant USER REPO write"


def _own(cert: Path | None, key: Path | None, ca: Path | None) -> "OwnCertificate | None":
    from lorebus_services.team_admin.creation import OwnCertificate

    if cert and key:
        return OwnCertificate(cert, key, ca)
    if cert or key or ca:
        raise click.UsageError("Your own certificate takes both --cert and --key.")
    return None


@click.command()
@click.option(
    "--node",
    "numbers",
    type=click.IntRange(1, 3),
    multiple=True,
    metavar="N",
    help="Run only this server of a cluster.",
)
@operator_options
def serve(output: Output, root: Path, numbers: Sequence[int]) -> None:
    """Run the team's servers in the foreground.

    \b
    Example:
        lorebus team serve
    """
    from lorebus_services.node.nats_program import fetch_nats_server
    from lorebus_services.team_admin.serving import serve_team

    def on_ready(servers: Sequence[Server], outcome: "Outcome") -> None:
        report(output, outcome, f"Serving {', '.join(s.url for s in servers)}. Ctrl-C stops.")

    folder = operator_in(root).folder
    folder.read()
    program = fetch_nats_server(output.note)
    asyncio.run(serve_team(folder, program, numbers, notify=output.note, on_ready=on_ready))


@click.command()
@operator_options
def apply(output: Output, root: Path) -> int:
    """Have every server reload, and make missing streams. Exit 1 if anything remains.

    The other commands do this by themselves. It is for a server that was down, or is elsewhere.

    \b
    Example:
        lorebus team apply
    """
    return report(output, asyncio.run(operator_in(root).apply()), is_strict=True)


@click.command()
@_cert
@_key
@operator_options
def renew(output: Output, root: Path, cert: Path | None, key: Path | None) -> int:
    """Give the servers new certificates. Invitations stay valid.

    \b
    Example:
        lorebus team renew
        lorebus team renew --cert fullchain.pem --key privkey.pem
    """
    outcome = asyncio.run(operator_in(root).renew(_own(cert, key, None)))
    return report(output, outcome, "Wrote new certificates.")


@click.command()
@click.option("--home", type=_FILE, help="Where it keeps its views, if not in the team's folder.")
@operator_options
def projector(output: Output, root: Path, home: Path | None) -> None:
    """Run the operator's node in the foreground. It follows every repository of the team.

    \b
    Example:
        LOREBUS_HTTP=9464 lorebus team projector
    """
    from lorebus_services.team_admin.projector import Seats, run_projector

    def on_ready(seats: Seats) -> None:
        repos = count(len(seats.repos), "repository")
        line = plain(f"Following {repos}, in {place.root}. Ctrl-C stops.")
        output.result({"home": place.root, "repos": seats.repos}, lambda: [line])

    folder = operator_in(root).folder
    place = Home(home or folder.projector_home)
    os.environ.setdefault("LOREBUS_MODEL", "off")
    os.environ["LOREBUS_IDLE_SECONDS"] = "0"  # Nobody asks it anything, and nothing restarts it.
    run_projector(folder, place, notify=output.note, on_ready=on_ready)


@click.command()
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@operator_options
def seat(output: Output, root: Path, repos: Sequence[str]) -> None:
    """Join repositories, or all of them, as the operator: for backup and restore.

    \b
    Example:
        LOREBUS_HOME=~/lorebus-operator lorebus team seat
    """
    from lorebus_services.team_admin.projector import take_seats

    team, home = operator_in(root).folder.read(), Home()
    names = [team.roster.repo(each) for each in repos] or sorted(team.roster.repos)
    take_seats(home, team.operator, names)
    taken = count(len(names), "repository")
    line = plain(f"{home.root} is the operator in {taken}. `lorebus team leave` undoes it for one.")
    output.result({"home": home.root, "repos": names}, lambda: [line])


COMMANDS = [init, serve, apply, renew, projector, seat]
