"""What the commands share: their common options, and how they reach the library."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from lorebus.base import event_loop
from lorebus.base.home import Home
from lorebus.base.invocation import environment
from lorebus.base.times import read_time
from lorebus.domain.ids import Scope
from lorebus.domain.state import REVIEWER
from lorebus.errors import LorebusError, Refused
from lorebus.lore import Lore
from lorebus.node_api.launch import node_of
from lorebus_services.agents.dialects import agent_of
from lorebus_services.cli.output import Output, plain
from lorebus_services.cli.person import is_person
from lorebus_services.cli.render import expired_notice, forgotten_notice

MAX_COMPLETION_HELP_CHARS = 60
MAX_POSITION_DIGITS = 19

F = TypeVar("F", bound=Callable[..., Any])
Body = Callable[..., Coroutine[Any, Any, int | None]]

# A path that the library opens itself, so that its message tells what is wrong with it.
PATH = click.Path(readable=False, path_type=Path)

# In a context's `meta`: opens a `Lore` in the node. The command then returns what to await.
OPEN_LORE = "lorebus.open"


class _FromEnvironment(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        return environment().get(str(self.envvar)) or None


_agent_option = click.option(
    "--agent",
    cls=_FromEnvironment,
    default="cli",
    envvar="LOREBUS_AGENT",
    metavar="NAME",
    help="Who is asking, as the log will record it.",
)
_session_option = click.option(
    "--session", cls=_FromEnvironment, envvar="LOREBUS_SESSION", hidden=True
)
json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print one JSON object, errors too."
)
repo_option = click.option(
    "--repo", metavar="NAME", help="The repository's name, instead of git's."
)
by_arrival_option = click.option(
    "--by-arrival", is_flag=True, help="Go by when the server got each event."
)
cite_option = click.option(
    "--cite",
    "citations",
    multiple=True,
    type=click.Path(readable=False),
    metavar="PATH:LINES",
    help="Where the code shows it, such as src/cart.py:12-20. Repeat it, or list several.",
)


def with_lore(**on_failure: object) -> Callable[[Body], Callable[..., object]]:
    """Run an async command with a `Lore` and an `Output`. It may return an exit status."""

    def decorate(body: Body) -> Callable[..., object]:
        @repo_option
        @json_option
        @functools.wraps(body)
        def command(repo: str | None, **arguments: Any) -> object:
            ctx = click.get_current_context()
            output = ctx.ensure_object(Output)
            agent = arguments.pop("agent", environment().get("LOREBUS_AGENT") or "cli")
            session = arguments.pop("session", environment().get("LOREBUS_SESSION"))

            async def run(
                open_lore: Callable[..., AbstractAsyncContextManager[Lore]],
            ) -> int | None:
                person = is_person(agent, session)
                who = functools.partial(
                    open_lore, repo=repo, agent=agent, session=session, person=person
                )
                async with who(notify=output.note, progress=output.progress) as lore:
                    return await body(lore, output, **arguments)

            output.on_failure = dict(on_failure)
            if OPEN_LORE in ctx.meta:
                return run(ctx.meta[OPEN_LORE])
            return event_loop.run(run(Lore))

        # Where a command filters by agent, --agent cannot also say who is asking.
        filters = "agents" in inspect.signature(body).parameters
        return command if filters else _agent_option(_session_option(command))

    return decorate


def as_reviewer(lore: Lore) -> Lore:
    """Act as the agent `review`, unless the caller named another."""
    ctx = click.get_current_context()
    if ctx.get_parameter_source("agent") is not ParameterSource.DEFAULT:
        return lore
    return lore.acting_as(REVIEWER, session=ctx.params["session"])


async def note_sync_status(lore: Lore, output: Output) -> None:
    """Say so if an answer from the view may be behind the team's, or less than whole."""
    with suppress(LorebusError):
        if notice := await lore.notice():
            output.note(notice)
    await note_forgotten(lore, output)


async def note_forgotten(lore: Lore, output: Output) -> None:
    if notice := await take_forgotten_notice(lore):
        output.note(notice)


async def take_forgotten_notice(lore: Lore) -> str | None:
    """Say, this once, which of the user's memories a teammate has forgotten."""
    with suppress(LorebusError):
        untold = await lore.forgotten_by_others()
        await lore.note_told(untold)
        return "\n".join(map(forgotten_notice, untold)) or None
    return None


async def note_expired(lore: Lore, output: Output) -> None:
    """Say so if the answer leaves out memories because they have expired."""
    with suppress(LorebusError):
        if number := (await lore.status()).view.memories.get("expired"):
            output.note(expired_notice(number))


def complete_id(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """Complete a memory's id in a shell, if a node runs. Pressing Tab starts none."""

    async def offer() -> list[CompletionItem]:
        async with Lore(repo=ctx.params.get("repo")) as lore:
            memories = await lore.list(all=True)
        return [
            CompletionItem(m.id, help=plain(" ".join(m.fact.split()))[:MAX_COMPLETION_HELP_CHARS])
            for m in memories
            if m.id.startswith(start) and m.status in ("active", "stale", "expired")
        ]

    with suppress(LorebusError):
        return event_loop.run(offer()) if node_of(Home()).is_running() else []
    return []


id_argument = click.argument("memory_id", metavar="ID", shell_complete=complete_id)


def parse_time(_: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    return None if text is None else _time(text, as_end=option.name == "until")


def parse_moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | int | None:
    """Parse a time, or a position in the log. A day includes all of itself."""
    if text is None:
        return None
    is_position = text.isascii() and text.isdigit() and len(text) <= MAX_POSITION_DIGITS
    return int(text) if is_position else _time(text, as_end=True)


def _time(text: str, *, as_end: bool) -> datetime:
    try:
        return read_time(text, datetime.now(UTC), as_end=as_end)
    except Refused as refusal:
        raise click.BadParameter(" ".join(str(refusal).split())) from None


def _with_logged_names(_: click.Context, __: object, agents: tuple[str, ...]) -> tuple[str, ...]:
    """Add each agent's name in the log: people say `codex`, and it says `codex-mcp-client`."""
    return tuple(dict.fromkeys([*agents, *map(agent_of, agents)]))


def whose_options(command: F) -> F:
    for name, says, callback in (
        ("session", "In this session.", None),
        ("agent", "With this agent, such as codex.", _with_logged_names),
        ("author", "By this author.", None),
    ):
        command = click.option(
            f"--{name}", f"{name}s", multiple=True, callback=callback, metavar="NAME", help=says
        )(command)
    return command


def scope_option(says: str, default: Scope | None = None) -> Callable[[F], F]:
    return click.option("--scope", type=click.Choice(get_args(Scope)), default=default, help=says)


def yes_option(says: str) -> Callable[[F], F]:
    return click.option("--yes", "-y", is_flag=True, help=says)
