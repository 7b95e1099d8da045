"""What `lorebus doctor` asks of a repository's wiring. A fault is raised, with its fix."""

import os
import time

from lorebus.enabling import enabled_root
from lorebus.errors import Unavailable
from lorebus.evidence.checkout import Checkout
from lorebus.home import Home
from lorebus_services.wiring.clients import Client
from lorebus_services.wiring.commands import LAUNCHER
from lorebus_services.wiring.launcher import names_home, program_in
from lorebus_services.wiring.plan import Plan, unsafe_parts
from lorebus_services.wiring.trials import try_hook, try_server

_AGAIN = "Run `lorebus init` here again."


def check_enabled(checkout: Checkout) -> None:
    if enabled_root(checkout.root) is None:
        _require_safe(checkout)
        raise Unavailable(
            "`lorebus init` has not been run here, so agents get no memory.\nRun `lorebus init`."
        )


def check_launcher(checkout: Checkout, home: Home) -> str:
    _require_safe(checkout)
    path = checkout.common_dir / LAUNCHER
    try:
        script = os.fsdecode(path.read_bytes())
    except OSError as error:
        raise Unavailable(f"Cannot read {path}: {error.strerror}.\n{_AGAIN}") from error
    if (program := program_in(script)) is None:
        raise Unavailable(f"{path} is damaged.\nDelete it. {_AGAIN}")
    if not os.access(program, os.X_OK):
        raise Unavailable(f"Agents start {program}, which is gone.\n{_AGAIN}")
    if not names_home(script, home):
        raise Unavailable(
            f"It was written for another home than {home.root}, so agents may see other memories."
            f"\nSet LOREBUS_HOME as it was then, or run `lorebus init` here again."
        )
    return f"agents start {program}"


def check_client(client: Client, checkout: Checkout, home: Home) -> str:
    _require_current(client, checkout, home)
    began = time.perf_counter()
    try_hook(client, checkout.root)
    hook_ms = 1000 * (time.perf_counter() - began)
    try_server(client, checkout.root)
    server_ms = 1000 * (time.perf_counter() - began) - hook_ms
    return f"briefed by its hook in {hook_ms:.0f} ms, recalled over MCP in {server_ms:.0f} ms"


def _require_safe(checkout: Checkout) -> None:
    if paths := dict.fromkeys(part.path for part in unsafe_parts(checkout)):
        raise Unavailable(
            f"The commands in {', '.join(paths)} are of an earlier version, and could run a script "
            f"that a commit brought.\n{_AGAIN} Then commit what it changed."
        )


def _require_current(client: Client, checkout: Checkout, home: Home) -> None:
    """So the commands that are tried are the configured ones, and never a stranger's commit."""
    plan = Plan(checkout, home)
    plan.add([client.hooks, client.server])
    command = f"`lorebus init --client {client.name}`"
    for skipped in plan.skipped:
        raise Unavailable(f"{skipped.path}: {skipped.reason}.\nMend that, then run {command}.")
    for change in plan.changes:
        raise Unavailable(f"{change.path} lacks the current {change.what}.\nRun {command}.")
