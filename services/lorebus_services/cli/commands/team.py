"""The `team` group, and the commands that a member runs. The operator's are in `team_admin`."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.features.team.invitation import MAX_INVITATION_BYTES, Login
from lorebus.lore import Lore
from lorebus.results import Joined, OutboxStatus, OutboxWrite
from lorebus_services.cli.app import LazyGroup
from lorebus_services.cli.options import F, json_option, with_lore, yes_option
from lorebus_services.cli.output import EXIT_REFUSED, Output, agrees, can_ask, plain
from lorebus_services.cli.render import dim, label, one_line, shown_id

_BUS = ("init", "serve", "apply", "renew", "projector", "seat")
_RIGHTS = ("add", "grant", "invite", "revoke", "mirror", "list")
_SECTIONS = {
    "For members": dict.fromkeys(("join", "share", "leave", "outbox"), "team"),
    "For the operator: the bus": dict.fromkeys(_BUS, "team_admin"),
    "For the operator: rights": dict.fromkeys(_RIGHTS, "team_admin"),
}


@click.group(cls=LazyGroup, sections=_SECTIONS)
@json_option
def team() -> None:
    """Share memories at once over a bus, which is a team's NATS server.

    \b
    Example:
        lorebus team join invitation.txt
    """


def _setting(name: str, says: str, **more: Any) -> Callable[[F], F]:
    variable = f"LOREBUS_TEAM_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, help=says, **more)


@click.command()
@click.argument("words", metavar="INVITATION|URL", nargs=-1, required=True, envvar="LOREBUS_TEAM")
@yes_option("Also publish this machine's memories, without asking.")
@_setting("user", "For an existing NATS: the user.", metavar="NAME")
@_setting("password", "Its password. At a terminal it is asked for.")
@_setting("token", "Or a token.")
@_setting("creds", "Or a creds file.", metavar="FILE")
@_setting("ca", "The certificate of a private authority.", metavar="FILE")
@_setting("principal", "The name to publish under, if not the user's.", metavar="NAME")
@_setting("allow-plaintext", "Do without TLS beyond this machine.", is_flag=True)
@with_lore()
async def join(lore: Lore, output: Output, words: tuple[str, ...], yes: bool, **login: Any) -> None:
    """Use a team's bus for this repository.

    Give the invitation, a file that holds it, or - for standard input. LOREBUS_TEAM does too.
    For an existing NATS, give its addresses, joined by commas.

    \b
    Example:
        lorebus team join invitation.txt
        lorebus team join tls://nats.example.com --user ci --yes
    """
    invitation = " ".join(words)  # One that mail has wrapped comes in pieces.
    if invitation == "-":
        invitation = sys.stdin.read(MAX_INVITATION_BYTES + 1)
    if login["user"] and not login["password"] and can_ask(output):
        login["password"] = click.prompt("Password", hide_input=True, err=True)
    joined = await lore.join_team(invitation, Login(**login), share=yes)
    if joined.unshared and joined.may_write and can_ask(output):
        local = count(joined.unshared, "memory")
        if agrees(output, f"This machine has {local} of it. Publish to the team?"):
            joined = await lore.share_with_team()
    output.result(joined, lambda: _joined(joined))


def _joined(joined: Joined) -> Iterator[str]:
    right = "read and write" if joined.may_write else "read"
    yield plain(f"{joined.repo} is on {joined.url}, where {joined.principal} may {right}.")
    if joined.shared:
        yield f"Published {count(joined.shared, 'memory')} from this machine."
    if joined.unshared:
        yield f"The team lacks {joined.unshared:,} of your local memories, now out of use."
        yield from ["`lorebus team share` publishes them."] if joined.may_write else []
    if joined.repo.startswith("local/"):
        yield "This name is this clone's own. Teammates need the same `git config lorebus.repo`."


@click.command()
@with_lore()
async def share(lore: Lore, output: Output) -> None:
    """Publish the memories that this repository had before it joined, with their times.

    \b
    Example:
        lorebus team share
    """
    joined = await lore.share_with_team()
    output.result(joined, lambda: [f"Published {count(joined.shared, 'memory')}."])


@click.command()
@click.option("--keep", is_flag=True, help="First copy the team's memories to this machine's log.")
@with_lore()
async def leave(lore: Lore, output: Output, keep: bool) -> None:
    """Go back to this machine's own log, and delete the credentials.

    What was published stays with the team. Writes that never reached it go to the local log.

    \b
    Example:
        lorebus team leave
    """
    left = await lore.leave_team(keep=keep)
    brought = f" Brought {count(left.events, 'event')} along." if left.events else ""
    brought += (
        f"\nIts bus is away or damaged, so its log was saved in {left.backup}."
        if left.backup
        else ""
    )
    lines = [f"{left.repo} has left {left.url}.{brought}"]
    if left.stranded:
        lines.append(
            "You wrote this about memories that are gone or that you may no longer read, so it "
            "is not served here. Store what you need with `lorebus remember`:"
        )
        lines += [f"  {fact}" for fact in left.stranded]
    output.result(left, lambda: list(map(plain, lines)))


@click.command()
@click.option("--retry", is_flag=True, help="Send the refused writes again.")
@click.option("--discard", is_flag=True, help="Drop the refused writes.")
@click.option(
    "--wait",
    "wait_seconds",
    type=click.FloatRange(0, 86_400),
    default=0,
    metavar="SECONDS",
    help="Wait this long for the queued ones to arrive.",
)
@with_lore()
async def outbox(lore: Lore, output: Output, **ways: Any) -> int:
    """Show the writes that wait for the bus, or that had no effect. Exit 1 if there are any.

    \b
    Example:
        lorebus team outbox --wait 60
    """
    status = await lore.outbox(**ways)
    output.result(status, lambda: _outbox(status))
    return EXIT_REFUSED if status.queued or status.refused else 0


def _outbox(status: OutboxStatus) -> Iterator[str]:
    yield from (_write(each) for each in (*status.refused, *status.queued))
    for why in dict.fromkeys(str(each.refusal) for each in status.refused):
        yield f"\n{plain(why)}"
    if status.refused:
        yield "`lorebus team outbox --retry` sends them again. `--discard` drops them."
    elif not status.queued:
        yield "Every write has reached the bus."


def _write(write: OutboxWrite) -> str:
    state = label("refused" if write.refusal else "queued ")
    memory = shown_id(write.memory_id or "")
    when = dim(time_text(write.queued_at))
    return f"{state}  {when}  {write.type}  {memory}  {one_line(write.fact or '')}".rstrip()
