"""What the commands share: their common options, and how they reach the library."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click
from click.shell_completion import CompletionItem

from lorebus.errors import LorebusError
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.view.locks import node_of
from lorebus_services.cli.output import Output, plain

MAX_COMPLETION_HELP_CHARS = 60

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


def with_lore(
    **on_failure: object,
) -> Callable[[Callable[..., Coroutine[Any, Any, int | None]]], Callable[..., int | None]]:
    """Run an async command with a `Lore` and an `Output`. It may return an exit status."""

    def decorate(body: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., int | None]:
        @click.option("--repo", metavar="NAME", help="The repository's name, instead of git's.")
        @click.option(
            "--agent",
            default="cli",
            envvar="LOREBUS_AGENT",
            metavar="NAME",
            help="Who is asking, as the log will record it.",
        )
        @click.option("--session", envvar="LOREBUS_SESSION", hidden=True)
        @json_option
        @functools.wraps(body)
        def command(
            repo: str | None, agent: str, session: str | None, **arguments: object
        ) -> int | None:
            output = click.get_current_context().ensure_object(Output)

            async def run() -> int | None:
                who = functools.partial(Lore, repo=repo, agent=agent, session=session)
                async with who(notify=output.note, progress=output.progress) as lore:
                    return await body(lore, output, **arguments)

            output.on_failure = dict(on_failure)
            return asyncio.run(run())

        return command

    return decorate


def _complete_id(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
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


id_argument = click.argument("memory_id", metavar="ID", shell_complete=_complete_id)


def parse_time(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    """A time without an offset is in UTC, as every time that lorebus prints is."""
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("give one such as 2027-01-31 or 2027-01-31T09:00:00Z.") from None
