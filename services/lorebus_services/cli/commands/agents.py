"""Commands that agents run. `entry` takes them before this is imported; here is their help."""

import click

from lorebus_services.agents.relay.hook import relay_hook
from lorebus_services.agents.relay.mcp import relay_mcp
from lorebus_services.cli.options import json_option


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
