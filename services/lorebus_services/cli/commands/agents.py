"""Commands that coding agents run: `hook`, `mcp`, and `briefing` where there is no hook.

`entry` runs the first two before this is imported. They are here for their help.
"""

import asyncio
from pathlib import Path

import click

from lorebus.base.home import Home
from lorebus.base.settings import Settings, read_settings
from lorebus.checkout.git_dir import root_around
from lorebus.errors import Unavailable
from lorebus.hook_lore import HookLore
from lorebus.lore import Lore
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.relay.hook import relay_hook
from lorebus_services.agents.relay.mcp import relay_mcp
from lorebus_services.agents.sessions import Session
from lorebus_services.cli.options import json_option, with_lore
from lorebus_services.cli.output import Output

BRIEFING_SECONDS = 60.0

_COMMANDS = (
    "lorebus keeps this repository's memory, for all of its agents. `lorebus recall 'QUESTION' "
    "--path FILE` looks things up: run it for your task, and before you edit a file. `lorebus "
    "remember 'FACT' --cite FILE:LINE` keeps a durable fact that you had to work out. `lorebus "
    "review` checks your work. Commit what it writes to .lorebus/memories with your change."
)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("args", nargs=-1, metavar="CLIENT [EVENT]")
@json_option
def hook(args: tuple[str, ...]) -> None:
    """Answer a coding agent's hook. `lorebus init` sets this up.

    It reads the client's payload on standard input, and always exits with 0.

    \b
    Example:
        lorebus hook claude SessionStart < payload.json
    """
    relay_hook(list(args))


@click.command()
@json_option
def mcp() -> None:
    """Serve the memory tools over MCP on standard input and output.

    \b
    Example:
        claude mcp add lorebus -- lorebus mcp
    """
    relay_mcp()


@click.command()
@with_lore()
async def briefing(lore: Lore, output: Output) -> None:
    """Print what an agent is told at its start, for one that has only a shell.

    \b
    Example:
        lorebus briefing
    """
    await lore.cited_paths()  # This starts the node, however long that takes.
    deadline = asyncio.get_running_loop().time() + BRIEFING_SECONDS
    root = root_around(Path.cwd()) or Path.cwd()
    # It was asked for, so a budget that keeps hooks quiet does not silence it.
    size = max(read_settings(Home()).briefing_bytes, Settings().briefing_bytes)
    injection = Injection(
        HookLore(lore),
        Session(None),
        root,
        deadline,
        introduction=_COMMANDS,
        how_to_get_more="`lorebus recall` finds them.",
        settings=Settings(briefing_bytes=size),
    )
    text = await injection.compose((), are_edits=False, restores=False, is_start=True)
    if not text:
        raise Unavailable(f"No briefing came within {BRIEFING_SECONDS:g} s.\nRun `lorebus doctor`.")
    output.result({"briefing": text}, lambda: [text])
    await injection.commit()
