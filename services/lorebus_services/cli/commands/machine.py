"""Commands about this machine's node and set-up."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from lorebus.base.home import Home
from lorebus.base.text import count
from lorebus.checkout.git_dir import enabled_root
from lorebus.lore import Lore
from lorebus.memory.status import loss_notice
from lorebus.node_api.launch import stop_node
from lorebus.node_api.questions import TeamState
from lorebus.results import Overview
from lorebus_services.cli.options import json_option, with_lore
from lorebus_services.cli.output import EXIT_REFUSED, Output, plain
from lorebus_services.cli.render import expired_notice, time_text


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
        "Log": f"{count(view.events, 'event')}, {view.set_aside:,} set aside",
        "View": f"{view.path}, {count(view.lag, 'event')} behind",
        "Node": f"lorebus {overview.node.version}, process {overview.node.pid}",
        "Bus": f"{', '.join(bus.urls)}, nats-server {bus.version}, {whose}",
        **({"Team": _standing(view.team)} if view.team else {}),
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


def _standing(team: TeamState) -> str:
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
    """Run the node in the foreground. Other commands start it by themselves.

    \b
    Example:
        lorebus serve
    """
    from lorebus_services.node.serve import serve as run_node

    home = Home()
    line = plain(f"Serving {home.root}. Ctrl-C stops.")
    run_node(
        home,
        notify=output.note,
        on_ready=lambda: output.result({"home": home.root}, lambda: [line]),
    )


@click.command()
@json_option
@click.pass_obj
def down(output: Output) -> None:
    """Stop the node and its nats-server. The memories stay.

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
