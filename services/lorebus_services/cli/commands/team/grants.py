"""What the operator of a team runs to say who may do what."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lorebus.base.text import count
from lorebus_services.cli.commands.team.outcomes import operator_in, operator_options, report
from lorebus_services.cli.options import yes_option
from lorebus_services.cli.output import Output, plain, require_consent

if TYPE_CHECKING:
    from lorebus_services.team_admin.operator import Listing
    from lorebus_services.team_admin.roster import Change, Right

_out = click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write the invitation to a private file, instead of printing it.",
)


@click.command()
@click.argument("repos", metavar="REPO...", nargs=-1, required=True)
@operator_options
def add(output: Output, root: Path, repos: Sequence[str]) -> int:
    """Add repositories to the team's bus, by their addresses or names.

    \b
    Example:
        lorebus team add git@github.com:acme/shop.git
    """
    outcome = asyncio.run(operator_in(root).add(*repos))
    return report(output, outcome, *([] if outcome.added else ["Nothing new to add."]))


@click.command()
@click.argument("user")
@click.argument("repo")
@click.argument("right", type=click.Choice(["read", "write"], case_sensitive=False))
@_out
@operator_options
def grant(output: Output, root: Path, user: str, repo: str, right: "Right", out: Any) -> int:
    """Let a user read a repository's memories, or also write them.

    A new user gets an invitation. It also serves the repositories that they are granted later.

    \b
    Example:
        lorebus team grant ci github.com/acme/shop read --out ci.txt
    """
    outcome = asyncio.run(operator_in(root).grant(user, repo, right, out))
    kept = f"{user} keeps their invitation. `lorebus team invite` would replace it."
    return report(output, outcome, *([] if outcome.invited else [kept]))


@click.command()
@click.argument("user")
@_out
@operator_options
def invite(output: Output, root: Path, user: str, out: Path | None) -> int:
    """Issue a user a new invitation. The old one stops working.

    \b
    Example:
        lorebus team invite ci --out ci.txt
    """
    return report(output, asyncio.run(operator_in(root).invite(user, out)))


@click.command()
@click.argument("user")
@click.argument("repo", required=False)
@operator_options
def revoke(output: Output, root: Path, user: str, repo: str | None) -> int:
    """Take away a user's right on one repository, or on all. Their connections are closed.

    \b
    Example:
        lorebus team revoke ci github.com/acme/shop
    """
    outcome = asyncio.run(operator_in(root).revoke(user, repo))
    return report(output, outcome, *([] if outcome.changes else [f"{user} had no such right."]))


@click.command()
@click.argument("repo")
@click.argument("file", type=click.Path(path_type=Path, readable=False, allow_dash=True))
@click.option("--keep", multiple=True, metavar="USER", help="Leave this user's right as it is.")
@click.option("--dry-run", is_flag=True, help="Show what would change.")
@yes_option("The list is whole: revoke and narrow rights without asking.")
@operator_options
def mirror(
    output: Output, root: Path, repo: str, file: Path, keep: Sequence[str], dry_run: bool, yes: bool
) -> int:
    """Make a repository's grants equal a list. It asks before it takes a right away.

    FILE, or - for standard input, is GitHub's JSON for collaborators, or lines of USER read|write.
    New users' invitations go to invitations/ in the team's folder.

    \b
    Example:
        gh api --paginate repos/acme/shop/collaborators > list.json &&
            lorebus team mirror github.com/acme/shop list.json --keep ci
    """
    from lorebus_services.team_admin.collaborators import read_collaborators
    from lorebus_services.team_admin.reading import read_text

    wanted = read_collaborators(read_text(file))
    operator = operator_in(root)
    outcome = asyncio.run(operator.mirror(repo, wanted, keep, dry_run=True))
    if not dry_run:
        if losses := [each for each in outcome.changes if each.takes_away]:
            require_consent(output, _question(len(wanted), losses), yes=yes)
        outcome = asyncio.run(operator.mirror(repo, wanted, keep, agreed=losses))
    if not outcome.changes:
        return report(output, outcome, "The grants equal the list already.")
    return report(output, outcome, *(["Nothing was changed. After a real run:"] if dry_run else []))


def _question(listed: int, losses: Sequence["Change"]) -> str:
    steps = (
        f"let {each.user} only read" if each.right else f"revoke {each.user}" for each in losses
    )
    return f"The list names {count(listed, 'user')}. Take it as whole, and {', '.join(steps)}?"


@click.command("list")
@operator_options
def list_team(output: Output, root: Path) -> None:
    """Show who may do what, and whether each server goes by that.

    \b
    Example:
        lorebus team list
    """
    from lorebus_services.team_admin.operator import list_team

    listing = asyncio.run(list_team(operator_in(root).folder))
    output.result(listing, lambda: _listed(listing))


def _listed(listing: "Listing") -> Iterator[str]:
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


COMMANDS = [add, grant, invite, revoke, mirror, list_team]
