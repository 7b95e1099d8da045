"""The command that serves the web pages."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import click

from lorebus.base.home import Home
from lorebus_services.cli.options import json_option, repo_option
from lorebus_services.cli.output import Output, plain


@click.command()
@repo_option
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Listen here, not on loopback."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Listen on this port, instead of 7411 or a free one.",
)
@click.option(
    "--allow-host",
    "other_names",
    multiple=True,
    envvar="LOREBUS_CONSOLE_HOSTS",
    metavar="NAME",
    help="Another name by which browsers reach it. Repeat it for several.",
)
@click.option(
    "--read-only/--writable",
    envvar="LOREBUS_CONSOLE_READ_ONLY",
    help="Show everything, and change nothing.",
)
@click.option(
    "--token-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Take the token from this file, which is made if it is missing.",
)
@click.option("--attach", is_flag=True, help="Use the node that runs, and never start one.")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@json_option
@click.pass_obj
def console(
    output: Output,
    repo: str | None,
    host: str,
    port: int | None,
    other_names: tuple[str, ...],
    read_only: bool,
    token_file: Path | None,
    attach: bool,
    no_open: bool,
) -> None:
    """Browse, review, follow and query the memories in a browser.

    The address that it prints holds a new token. One of your own, from
    LOREBUS_CONSOLE_TOKEN or --token-file, is not printed.

    \b
    Example:
        lorebus console
    """
    from lorebus_services.console.auth import Keys
    from lorebus_services.console.open_repositories import OpenRepositories
    from lorebus_services.console.server import Console, token_in

    if not host.strip():  # To a socket that would mean every address.
        raise click.BadParameter("it is empty.", param_hint="--host")
    own_token = os.environ.get("LOREBUS_CONSOLE_TOKEN", "").strip() or None
    own_token = token_in(token_file) if token_file and not own_token else own_token
    keys = Keys(own_token)
    desks = OpenRepositories(
        Path.cwd(), Home(), repo=repo, read_only=read_only, notify=output.note, attach=attach
    )
    server = Console(desks, keys, host=host, port=port, other_names=other_names)

    def on_ready() -> None:
        server.stop_on_signals()
        url = server.url if own_token else f"{server.url}?token={keys.token}"
        output.result({"url": url}, lambda: [plain(f"The console is at {url}"), "Ctrl-C stops."])
        if not (no_open or output.as_json) and sys.stdout.isatty():
            _open_browser(f"{server.url}?token={keys.ticket()}")

    asyncio.run(server.run_until_stopped(on_ready))


def _open_browser(url: str) -> None:
    """Not one that would take over the terminal, and not in the server's thread."""
    import webbrowser

    wishes = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform == "darwin" or any(map(os.environ.get, wishes)):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
