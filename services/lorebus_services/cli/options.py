"""What the commands share: their common options, and how they reach the library."""

import asyncio
import functools
import inspect
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar, get_args

import click
from click.shell_completion import CompletionItem

from lorebus.domain.scope import Scope
from lorebus.errors import LorebusError, Refused
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.times import read_time
from lorebus.view.locks import node_of
from lorebus_services.cli.output import Output, plain

MAX_COMPLETION_HELP_CHARS = 60

F = TypeVar("F", bound=Callable[..., Any])
Body = Callable[..., Coroutine[Any, Any, int | None]]

_agent_option = click.option(
    "--agent",
    default="cli",
    envvar="LOREBUS_AGENT",
    metavar="NAME",
    help="Who is asking, as the log will record it.",
)
_session_option = click.option("--session", envvar="LOREBUS_SESSION", hidden=True)
json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print one JSON object, errors too."
)
cite_option = click.option(
    "--cite",
    "citations",
    multiple=True,
    type=click.Path(readable=False),
    metavar="PATH:LINES",
    help="Where the code shows it, such as src/cart.py:12-20. Repeat it, or list several.",
)


def with_lore(**on_failure: object) -> Callable[[Body], Callable[..., int | None]]:
    """Run an async command with a `Lore` and an `Output`. It may return an exit status."""

    def decorate(body: Body) -> Callable[..., int | None]:
        @click.option("--repo", metavar="NAME", help="The repository's name, instead of git's.")
        @json_option
        @functools.wraps(body)
        def command(repo: str | None, **arguments: Any) -> int | None:
            output = click.get_current_context().ensure_object(Output)
            agent = arguments.pop("agent", os.environ.get("LOREBUS_AGENT") or "cli")
            session = arguments.pop("session", os.environ.get("LOREBUS_SESSION"))

            async def run() -> int | None:
                who = functools.partial(Lore, repo=repo, agent=agent, session=session)
                async with who(notify=output.note, progress=output.progress) as lore:
                    status = await body(lore, output, **arguments)
                    if _reads_the_view(arguments):
                        with suppress(LorebusError):
                            output.lines(filter(None, [await lore.notice()]), err=True)
                    return status

            output.on_failure = dict(on_failure)
            return asyncio.run(run())

        # Where a command filters by agent, --agent cannot also say who is asking.
        filters = "agents" in inspect.signature(body).parameters
        return command if filters else _agent_option(_session_option(command))

    return decorate


def _reads_the_view(arguments: dict[str, Any]) -> bool:
    """And has no notice of its own, as `recall` has. A review from an export needs no node."""
    name = click.get_current_context().command.name
    return name in ("check", "list", "review", "conflicts", "backup") and not arguments.get(
        "memories"
    )


def complete_id(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """Pressing Tab starts no node."""

    async def offer() -> list[CompletionItem]:
        async with Lore(repo=ctx.params.get("repo")) as lore:
            memories = await lore.list(all=True)
        return [
            CompletionItem(m.id, help=plain(" ".join(m.fact.split()))[:MAX_COMPLETION_HELP_CHARS])
            for m in memories
            if m.id.startswith(start) and m.status in ("active", "stale", "expired")
        ]

    with suppress(LorebusError):
        return asyncio.run(offer()) if node_of(Home()).is_running() else []
    return []


id_argument = click.argument("memory_id", metavar="ID", shell_complete=complete_id)


def parse_time(_: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        ends = option.name == "until"
        return None if text is None else read_time(text, datetime.now(UTC), as_end=ends)
    except Refused as refusal:
        raise click.BadParameter(" ".join(str(refusal).split())) from None


def parse_moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | int | None:
    """A time, or a position in the log. A day includes all of itself."""
    if text is None or (text.isascii() and text.isdigit() and len(text) < 20):
        return None if text is None else int(text)
    try:
        return read_time(text, datetime.now(UTC), as_end=True)
    except Refused as refusal:
        raise click.BadParameter(" ".join(str(refusal).split())) from None


def whose_options(command: F) -> F:
    for name, says in (
        ("session", "In this session"),
        ("agent", "With this agent"),
        ("author", "By this author"),
    ):
        option = click.option(
            f"--{name}", f"{name}s", multiple=True, metavar="NAME", help=f"{says}."
        )
        command = option(command)
    return command


def scope_option(says: str, default: Scope | None = None) -> Callable[[F], F]:
    return click.option("--scope", type=click.Choice(get_args(Scope)), default=default, help=says)


def can_ask(output: Output) -> bool:
    return not output.as_json and sys.stdin is not None and sys.stdin.isatty()


def require_consent(output: Output, question: str, *, yes: bool) -> None:
    """Where nobody can be asked, only --yes agrees."""
    if yes:
        return
    if not can_ask(output):
        raise Refused(f"{question} Nothing was changed.\nAdd --yes to agree.")
    if not click.confirm(plain(question), err=True):
        raise Refused("Nothing was changed.")
