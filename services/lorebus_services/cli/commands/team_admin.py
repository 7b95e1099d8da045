"""The `team` commands that the operator runs: to set up and run the bus, and to grant rights."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from lorebus.base import event_loop
from lorebus.base.home import Home
from lorebus.base.text import count
from lorebus.features.team.invitation import DEFAULT_PORT
from lorebus_services.cli.options import PATH, json_option, yes_option
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain, require_consent
from lorebus_services.node.nats_program import fetch_nats_server, find_nats_server
from lorebus_services.team_admin.apply import how_to_start
from lorebus_services.team_admin.creation import OwnCertificate, create_team
from lorebus_services.team_admin.folder import Team, TeamFolder, read_text
from lorebus_services.team_admin.layout import DEFAULT_ROUTE_PORT, MAX_PORT, Server, lay_out
from lorebus_services.team_admin.operator import Operator, Outcome, TeamListing, list_team
from lorebus_services.team_admin.processes import require_safe, serve_team
from lorebus_services.team_admin.projector import ProjectorConfig, join_as_operator, run_projector
from lorebus_services.team_admin.roster import GrantChange, Right, read_collaborators

DEFAULT_FOLDER = "lorebus-team"

_PORT = click.IntRange(1, MAX_PORT)
_cert = click.option("--cert", type=PATH, help="Your own certificate and its chain, as PEM.")
_key = click.option("--key", type=PATH, help="Its key.")


_out = click.option(
    "--out",
    type=PATH,
    metavar="FILE",
    help="Write the invitation to a private file, instead of printing it.",
)


def _with_operator(body: Callable[..., Any]) -> Callable[..., Any]:
    """Run a command with an `Output`, and the `Operator` of the team's folder."""
    folder = click.option(
        "--dir",
        "operator",
        type=PATH,
        default=DEFAULT_FOLDER,
        callback=lambda _, __, root: Operator(TeamFolder(root)),
        envvar="LOREBUS_TEAM_DIR",
        show_envvar=True,
        show_default=True,
        help="The team's folder.",
    )
    return folder(json_option(click.pass_obj(body)))


@click.command()
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Where members reach the bus (localhost). Give three for a cluster on three machines.",
)
@click.option(
    "--nodes", type=click.Choice([1, 3]), default=1, help="3 for a cluster on one machine."
)
@click.option(
    "--port", type=_PORT, default=DEFAULT_PORT, metavar="PORT", help="The port for members (4222)."
)
@click.option(
    "--route-port",
    type=_PORT,
    default=DEFAULT_ROUTE_PORT,
    metavar="PORT",
    help="The port between the servers (6222).",
)
@click.option("--compose", is_flag=True, help="The servers will run from compose.yaml.")
@_cert
@_key
@click.option("--ca", type=PATH, help="The authority of --cert, if it is a private one.")
@_with_operator
def init(
    output: Output, operator: Operator, hosts: Sequence[str], nodes: int, compose: bool, **more: Any
) -> None:
    """Write the configuration of a team's bus, with TLS, into a new folder.

    \b
    Example:
        lorebus team init --host bus.example.com
        lorebus team init --host bus.example.com --nodes 3 --compose
    """

    folder, own = operator.folder, _own(more["cert"], more["key"], more["ca"])
    layout = lay_out(hosts, nodes, more["port"], more["route_port"], in_containers=compose)
    if not compose and find_nats_server():  # Without one, `serve` fetches it and checks.
        require_safe(fetch_nats_server(output.note), layout)
    team = create_team(folder, layout, own)
    servers = [{"name": s.name, "url": s.url, "folder": folder.of(s)} for s in layout.servers]
    result = {"dir": folder.root, "servers": servers, "syncs": True}
    output.result(result, lambda: map(plain, _created(folder, team)))


def _created(folder: TeamFolder, team: Team) -> Iterator[str]:

    yield f"Wrote {folder.root}, for {', '.join(team.layout.urls)}. Keep it private."
    if team.layout.servers[0].is_loopback:
        yield "Only this machine can reach that. For a team, start over with --host."
    yield "\nNext:"
    yield f"  {how_to_start(folder, team)}"
    yield "  lorebus team add REPO"
    yield "  lorebus team grant USER REPO write"


def _own(cert: Path | None, key: Path | None, ca: Path | None) -> OwnCertificate | None:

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
@_with_operator
def serve(output: Output, operator: Operator, numbers: Sequence[int]) -> None:
    """Run the team's servers in the foreground.

    \b
    Example:
        lorebus team serve
    """

    def on_ready(servers: Sequence[Server], outcome: Outcome) -> None:
        _report(output, outcome, f"Serving {', '.join(s.url for s in servers)}. Ctrl-C stops.")

    folder = operator.folder
    folder.read()
    program = fetch_nats_server(output.note)
    event_loop.run(serve_team(folder, program, numbers, notify=output.note, on_ready=on_ready))


@click.command()
@_with_operator
def apply(output: Output, operator: Operator) -> int:
    """Have every server reload, and make missing streams. Exit 1 if anything remains.

    The other commands do this by themselves. It is for a server that was down, or is elsewhere.

    \b
    Example:
        lorebus team apply
    """
    return _report(output, event_loop.run(operator.apply()), is_strict=True)


@click.command()
@_cert
@_key
@_with_operator
def renew(output: Output, operator: Operator, cert: Path | None, key: Path | None) -> int:
    """Give the servers new certificates. Invitations stay valid.

    \b
    Example:
        lorebus team renew
        lorebus team renew --cert fullchain.pem --key privkey.pem
    """
    outcome = event_loop.run(operator.renew(_own(cert, key, None)))
    return _report(output, outcome, "Wrote new certificates.")


@click.command()
@click.option("--home", type=PATH, help="Where it keeps its views, if not in the team's folder.")
@_with_operator
def projector(output: Output, operator: Operator, home: Path | None) -> None:
    """Run the operator's node in the foreground. It follows every repository of the team.

    \b
    Example:
        LOREBUS_HTTP=9464 lorebus team projector
    """

    def on_ready(config: ProjectorConfig) -> None:
        repos = count(len(config.repos), "repository")
        line = plain(f"Following {repos}, in {place.root}. Ctrl-C stops.")
        output.result({"home": place.root, "repos": config.repos}, lambda: [line])

    folder = operator.folder
    place = Home(home or folder.projector_home)
    os.environ.setdefault("LOREBUS_MODEL", "off")
    run_projector(folder, place, notify=output.note, on_ready=on_ready)


@click.command()
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@_with_operator
def seat(output: Output, operator: Operator, repos: Sequence[str]) -> None:
    """Give this home the operator's login, which a restore and a scrub need.

    It covers the repositories that you name, or else all of the team's.

    \b
    Example:
        LOREBUS_HOME=~/lorebus-operator lorebus team seat
    """

    team, home = operator.folder.read(), Home()
    names = [team.roster.repo(each) for each in repos] or sorted(team.roster.repos)
    join_as_operator(home, team.operator, names)
    taken = count(len(names), "repository")
    line = plain(f"{home.root} is the operator in {taken}. `lorebus team leave` undoes it for one.")
    output.result({"home": home.root, "repos": names}, lambda: [line])


@click.command()
@click.argument("repos", metavar="REPO...", nargs=-1, required=True)
@_with_operator
def add(output: Output, operator: Operator, repos: Sequence[str]) -> int:
    """Add repositories to the team's bus, by their addresses or names.

    \b
    Example:
        lorebus team add git@github.com:acme/shop.git
    """
    outcome = event_loop.run(operator.add(*repos))
    return _report(output, outcome, *([] if outcome.added else ["Nothing new to add."]))


@click.command()
@click.argument("user")
@click.argument("repo")
@click.argument("right", type=click.Choice(["read", "write"], case_sensitive=False))
@_out
@_with_operator
def grant(output: Output, operator: Operator, user: str, repo: str, right: Right, out: Any) -> int:
    """Let a user read a repository's memories, or also write them.

    A new user gets an invitation. It also serves the repositories that they are granted later.

    \b
    Example:
        lorebus team grant ci github.com/acme/shop read --out ci.txt
    """
    outcome = event_loop.run(operator.grant(user, repo, right, out))
    kept = f"{user} keeps their invitation. `lorebus team invite` would replace it."
    return _report(output, outcome, *([] if outcome.invited else [kept]))


@click.command()
@click.argument("user")
@_out
@_with_operator
def invite(output: Output, operator: Operator, user: str, out: Path | None) -> int:
    """Issue a user a new invitation. The old one stops working.

    \b
    Example:
        lorebus team invite ci --out ci.txt
    """
    return _report(output, event_loop.run(operator.invite(user, out)))


@click.command()
@click.argument("user")
@click.argument("repo", required=False)
@_with_operator
def revoke(output: Output, operator: Operator, user: str, repo: str | None) -> int:
    """Take away a user's right on one repository, or on all. Their connections are closed.

    \b
    Example:
        lorebus team revoke ci github.com/acme/shop
    """
    outcome = event_loop.run(operator.revoke(user, repo))
    return _report(output, outcome, *([] if outcome.changes else [f"{user} had no such right."]))


@click.command()
@click.argument("repo")
@click.argument("file", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option("--keep", multiple=True, metavar="USER", help="Leave this user's right as it is.")
@click.option("--dry-run", is_flag=True, help="Show what would change.")
@yes_option("The list is whole: revoke and narrow rights without asking.")
@_with_operator
def mirror(
    output: Output,
    operator: Operator,
    repo: str,
    file: Path,
    keep: Sequence[str],
    dry_run: bool,
    yes: bool,
) -> int:
    """Make a repository's grants equal a list. It asks before it takes a right away.

    FILE, or - for standard input, is GitHub's JSON for collaborators, or lines of USER read|write.
    New users' invitations go to invitations/ in the team's folder.

    \b
    Example:
        gh api --paginate repos/acme/shop/collaborators > list.json &&
            lorebus team mirror github.com/acme/shop list.json --keep ci
    """

    wanted = read_collaborators(read_text(file))
    outcome = event_loop.run(operator.mirror(repo, wanted, keep, dry_run=True))
    if not dry_run:
        if losses := [each for each in outcome.changes if each.takes_away]:
            require_consent(output, _question(len(wanted), losses), yes=yes)
        outcome = event_loop.run(operator.mirror(repo, wanted, keep, agreed=losses))
    if not outcome.changes:
        return _report(output, outcome, "The grants equal the list already.")
    return _report(
        output, outcome, *(["Nothing was changed. After a real run:"] if dry_run else [])
    )


def _question(listed: int, losses: Sequence[GrantChange]) -> str:
    steps = (
        f"let {each.user} only read" if each.right else f"revoke {each.user}" for each in losses
    )
    return f"The list names {count(listed, 'user')}. Take it as whole, and {', '.join(steps)}?"


@click.command("list")
@_with_operator
def list_(output: Output, operator: Operator) -> None:
    """Show who may do what, and whether each server goes by that.

    \b
    Example:
        lorebus team list
    """

    listing = event_loop.run(list_team(operator.folder))
    output.result(listing, lambda: _listed(listing))


def _listed(listing: TeamListing) -> Iterator[str]:
    for repo in listing.repos:
        yield click.style(plain(repo.name), bold=True)
        grants = [plain(f"  {each.right:<5}  {each.user}") for each in repo.grants]
        yield from grants or ["  Nobody has a right yet."]
    yield "" if listing.repos else "No repository yet. Add one with `lorebus team add`.\n"
    for server in listing.servers:
        state = "behind: run `lorebus team apply`" if server.state == "behind" else server.state
        yield plain(f"{server.name}  {server.url}  {server.trouble or state}")
    yield from map(plain, listing.remains)
    if expiry := listing.certificates_expire_at:
        yield f"Run `lorebus team renew` before {expiry:%Y-%m-%d}, when a certificate expires."


def _report(output: Output, outcome: Outcome, *first: str, is_strict: bool = False) -> int:
    """Print an outcome, and return the exit status. An invitation is alone on stdout, for pipes."""
    fields = msgspec.to_builtins(outcome)
    applied = fields.pop("applied") or {}
    is_at_risk = applied.pop("is_at_risk", False)
    shown = [each.invitation for each in outcome.invited if each.invitation]
    if output.as_json:
        output.json(fields | applied | {"invitation": shown[0] if shown else None})
    else:
        output.lines(map(plain, (*first, *_outcome_lines(outcome))), err=bool(shown))
        output.lines(shown)
    return EXIT_REFUSED if is_at_risk or (is_strict and applied["remains"]) else 0


def _outcome_lines(outcome: Outcome) -> Iterator[str]:
    for repo in outcome.added:
        yield f"Added {repo}."
        if "." not in repo.partition("/")[0]:
            yield "That name has no host, so each clone needs it as `git config lorebus.repo`."
    for each in outcome.changes:
        right = {"write": "may read and write", "read": "may read", None: "has no right on"}
        yield f"{each.user} {right[each.right]} {each.repo}."
    if applied := outcome.applied:
        yield from applied.remains or ["In effect on every server."]
    for invited in outcome.invited:
        where = f"is in {invited.path}" if invited.path else "is shown only this once"
        yield f"The invitation for {invited.user} {where}. Hand it over in private."
