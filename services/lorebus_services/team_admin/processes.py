"""Run a team's servers on this machine, and start one again if it ends."""

import asyncio
import os
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

from lorebus.errors import DiskTrouble, Refused, Unavailable
from lorebus.log.server_versions import unsafe_because
from lorebus.node_api.launch import STOP_SECONDS, Notify, take_lock
from lorebus_services.node.nats_program import NatsProgram
from lorebus_services.node.nats_program.program import SETTING, last_words, tail_of
from lorebus_services.team_admin import server_config
from lorebus_services.team_admin.apply import how_to_start
from lorebus_services.team_admin.folder import Team, TeamFolder, write_config
from lorebus_services.team_admin.layout import Layout, Server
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
            running[server] = start(folder, team.layout, server, program)
        for server in servers:
            await _await_ready(folder, server, running[server])
        on_ready(servers, await Operator(folder).apply(sweep=False))
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            for server in (each for each in servers if running[each].poll() is not None):
                notify(f"{server.name} ended, and is started again. See {folder.of(server)}.")
                running[server] = start(folder, team.layout, server, program)

    task = asyncio.create_task(run())
    for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(each, task.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        for process in running.values():
            stop(process)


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
    """Wait until the server is ready, however long a large store takes to open."""
    while not is_ready(folder, server, process):
        if process.poll() is not None:
            raise did_not_start(folder, server)
        await asyncio.sleep(POLL_SECONDS)


def require_safe(program: NatsProgram, layout: Layout) -> None:
    if why := unsafe_because(program.version, in_cluster=layout.is_cluster):
        raise Refused(f"{why}\nPut one in place of {program.path}, or name it in {SETTING}.")


def start(
    folder: TeamFolder, layout: Layout, server: Server, program: NatsProgram
) -> subprocess.Popen[bytes]:
    """Start a server. It inherits a lock, so that no second one opens its store."""
    require_safe(program, layout)
    place = folder.of(server)
    lock = None if folder.pid_of(server) else take_lock(place / "lock", 0)
    if lock is None:
        raise Refused(f"{server.name} runs already, in {place}.\nStop that one first.")
    try:
        sync = server_config.SYNC_TEXT.encode()
        write_config(layout, folder.config_of(server) / server_config.SYNC_CONF, sync)
        with (place / server_config.LOG_FILE).open("ab") as log:
            return subprocess.Popen(
                [program.path, *server_config.ARGUMENTS],
                cwd=place,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
            )
    except OSError as error:
        raise DiskTrouble(place, error) from error
    finally:
        os.close(lock)


def is_ready(folder: TeamFolder, server: Server, process: subprocess.Popen[bytes]) -> bool:
    """Whether it serves. Its log tells this process from another that has the port."""
    log = tail_of(folder.of(server) / server_config.LOG_FILE)
    return re.search(rf"(?m)^\[{process.pid}\] .*Server is ready", log) is not None


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def did_not_start(folder: TeamFolder, server: Server) -> Unavailable:
    log = folder.of(server) / server_config.LOG_FILE
    return Unavailable(f"{server.name} did not start: {last_words(log)}\nSee {log}.")
