"""Commands about this machine: its node, its set-up and its console."""

import os
import shlex
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from lorebus.base import event_loop
from lorebus.base.home import Home
from lorebus.base.text import count
from lorebus.base.times import time_text
from lorebus.checkout.git_dir import enabled_root
from lorebus.lore import Lore
from lorebus.memory.status import loss_notice
from lorebus.node_api.launch import stop_node
from lorebus.node_api.questions.status import TeamState
from lorebus.results import Overview
from lorebus_services.cli.options import json_option, note_forgotten, repo_option, with_lore
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain
from lorebus_services.cli.render import expired_notice


@click.command()
@with_lore()
async def status(lore: Lore, output: Output) -> None:
    """Show the repository's name, and how to reach its bus.

    \b
    Example:
        lorebus status
    """
    overview = await lore.status()
    output.result(overview, lambda: _overview(overview))
    await note_forgotten(lore, output)


def _overview(overview: Overview) -> Iterator[str]:
    bus, view = overview.bus, overview.view
    memories = ", ".join(f"{number:,} {name}" for name, number in sorted(view.memories.items()))
    whose = f"process {bus.pid}" if bus.pid else f"as {bus.principal}"
    rows = {
        "Repository": overview.repo,
        "Memories": memories or "none",
        "Agents": "served"
        if enabled_root(Path.cwd())
        else "not served until `lorebus init` is run",
        "Log": f"{count(view.events, 'event')}, {count(view.set_aside, 'invalid message')}",
        "View": f"{view.path}, {count(view.lag, 'event')} behind",
        "Node": f"lorebus {overview.node.version}, process {overview.node.pid}",
        "Bus": f"{', '.join(bus.urls)}, nats-server {bus.version}, {whose}",
        **({"Team": _team_status(view.team)} if view.team else {}),
        "Subject": bus.subject,
        "Credentials": bus.credentials,
    }
    yield from (
        f"{click.style(f'{name:<12}', bold=True)} {plain(text)}" for name, text in rows.items()
    )
    if expired := view.memories.get("expired"):
        yield f"\n{expired_notice(expired)}"
    if view.erasure_pending:
        yield f"\nAn erasure is pending: the stream holds {count(view.erasure_pending, 'message')}."
    if view.lost_events:
        yield f"\n{loss_notice(view.lost_events)}\n`lorebus restore` puts them back."
    elif view.gaps:
        yield "\nThe log has lost events. `lorebus doctor` says more."
    if url := overview.suggested_bus:
        yield f"\nA file in this repository says that its team's bus is {url}."
        yield "If you trust that, ask its operator for an invitation: see `lorebus team join -h`."
    if old := overview.former_name:
        yield plain(f"\nThis repository was named {old}. To bring its memories over, run:")
        yield plain(f"  lorebus move {shlex.quote(old)}")


def _team_status(team: TeamState) -> str:
    right = "may write" if team.may_write else "may read" if team.may_read else "has no rights"
    synced = f"last read {time_text(team.synced_at)}" if team.synced_at else "never read"
    state = "online" if team.online else f"offline ({team.trouble}), {synced}"
    return f"{right}, {state}, {team.queued:,} queued, {team.refused:,} refused"


@click.command()
@with_lore()
async def doctor(lore: Lore, output: Output) -> int:
    """Test the set-up with a real round trip, and say how to mend what is wrong.

    \b
    Example:
        lorebus doctor
    """
    from lorebus_services.cli.doctor import diagnose, report

    checks = await diagnose(lore, output)
    is_ok = all(check.level != "error" for check in checks)
    output.result({"ok": is_ok, "checks": checks}, lambda: report(checks))
    return 0 if is_ok else EXIT_REFUSED


@click.command()
@json_option
@click.pass_obj
def serve(output: Output) -> None:
    """Run lorebus's background process, the node, in the foreground.

    Other commands start it by themselves.

    \b
    Example:
        lorebus serve
    """
    from lorebus_services.cli.relayed import relayed_commands
    from lorebus_services.node.serve import serve as run_node

    home = Home()
    line = plain(f"Serving {home.root}. Ctrl-C stops.")
    run_node(
        home,
        notify=output.note,
        on_ready=lambda: output.result({"home": home.root}, lambda: [line]),
        commands=relayed_commands,
    )


@click.command()
@json_option
@click.pass_obj
def down(output: Output) -> None:
    """Stop the background process and its nats-server. The memories stay.

    \b
    Example:
        lorebus down
    """
    ran = stop_node(Home())
    output.result({"stopped": ran}, lambda: ["Stopped." if ran else "Nothing was running."])


@click.command()
@json_option
@click.pass_obj
def demo(output: Output) -> None:
    """Show lorebus at work, in a throwaway home and repository.

    \b
    Example:
        lorebus demo
    """
    from lorebus_services.cli.demo import run_demo

    steps = run_demo(output)
    output.result({"steps": steps}, list)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and ids in a shell.

    \b
    Example:
        eval "$(lorebus completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(ctx.find_root().command, {}, "lorebus", "_LOREBUS_COMPLETE").source()
    ctx.ensure_object(Output).result({"script": script}, lambda: [script])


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
    help="Whether to refuse all changes.",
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
    repositories = OpenRepositories(
        Path.cwd(), Home(), repo=repo, read_only=read_only, notify=output.note, attach=attach
    )
    server = Console(repositories, keys, host=host, port=port, other_names=other_names)

    def on_ready() -> None:
        server.stop_on_signals()
        url = server.url if own_token else f"{server.url}?token={keys.token}"
        output.result({"url": url}, lambda: [plain(f"The console is at {url}"), "Ctrl-C stops."])
        if not (no_open or output.as_json) and sys.stdout.isatty():
            _open_browser(f"{server.url}?token={keys.ticket()}")

    event_loop.run(server.run_until_stopped(on_ready))


def _open_browser(url: str) -> None:
    """Open a graphical browser, aside from the server's thread. A text one would take over."""
    import webbrowser

    wishes = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform == "darwin" or any(map(os.environ.get, wishes)):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
