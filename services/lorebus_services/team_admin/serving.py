"""Run a team's servers on this machine, and start one again if it ends."""

import asyncio
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

from lorebus.errors import Refused
from lorebus.node_api.launch import Notify
from lorebus_services.node.nats_program import NatsProgram
from lorebus_services.team_admin import processes
from lorebus_services.team_admin.apply import how_to_start
from lorebus_services.team_admin.folder import Team, TeamFolder
from lorebus_services.team_admin.layout import Server
from lorebus_services.team_admin.operator import Operator, Outcome

POLL_SECONDS = 0.05
WATCH_SECONDS = 1.0

Running = dict[Server, subprocess.Popen[bytes]]


async def serve_team(
    folder: TeamFolder,
    program: NatsProgram,
    numbers: Sequence[int],
    *,
    notify: Notify,
    on_ready: Callable[[Sequence[Server], Outcome], None],
) -> None:
    team, running = folder.read(), Running()
    servers = _chosen(folder, team, numbers)

    async def run() -> None:
        for server in servers:
            running[server] = processes.start(folder, team.layout, server, program)
        for server in servers:
            await _await_ready(folder, server, running[server])
        on_ready(servers, await Operator(folder).apply(sweep=False))
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            for server in (each for each in servers if running[each].poll() is not None):
                notify(f"{server.name} ended, and is started again. See {folder.of(server)}.")
                running[server] = processes.start(folder, team.layout, server, program)

    task = asyncio.create_task(run())
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(each, task.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        for process in running.values():
            processes.stop(process)


def _chosen(folder: TeamFolder, team: Team, numbers: Sequence[int]) -> list[Server]:
    servers = team.layout.servers
    if team.layout.in_containers:
        raise Refused(f"This team's servers run in containers.\nRun: {how_to_start(folder, team)}")
    if max(numbers, default=1) > len(servers):
        raise Refused("This team has one server.\nLeave out --node.")
    if team.layout.is_spread and not numbers:
        raise Refused("Each server has a host of its own.\nSay which this is, with --node.")
    return [each for n, each in enumerate(servers, start=1) if n in numbers or not numbers]


async def _await_ready(
    folder: TeamFolder, server: Server, process: subprocess.Popen[bytes]
) -> None:
    """However long a large store takes to open."""
    while not processes.is_ready(folder, server, process):
        if process.poll() is not None:
            raise processes.did_not_start(folder, server)
        await asyncio.sleep(POLL_SECONDS)
