"""The team's servers that run on this machine."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from lorebus.errors import DiskTrouble, Refused, Unavailable
from lorebus.log.server_versions import unsafe_because
from lorebus.node_api.launch import STOP_SECONDS, take_lock
from lorebus_services.node.nats_program import NatsProgram
from lorebus_services.node.nats_program.program import SETTING, last_words, tail_of
from lorebus_services.team_admin import server_config
from lorebus_services.team_admin.folder import TeamFolder, hand_over
from lorebus_services.team_admin.layout import Layout, Server


def require_safe(program: NatsProgram, layout: Layout) -> None:
    if why := unsafe_because(program.version, in_cluster=layout.is_cluster):
        raise Refused(f"{why}\nPut one in place of {program.path}, or name it in {SETTING}.")


def start(
    folder: TeamFolder, layout: Layout, server: Server, program: NatsProgram
) -> subprocess.Popen[bytes]:
    """The server inherits a lock, so that no second one opens its store."""
    require_safe(program, layout)
    place = folder.of(server)
    lock = None if _pid_in(place) else take_lock(place / "lock", 0)
    if lock is None:
        raise Refused(f"{server.name} runs already, in {place}.\nStop that one first.")
    try:
        sync = server_config.SYNC_TEXT.encode()
        hand_over(layout, folder.config_of(server) / server_config.SYNC_CONF, sync)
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
    """The log tells this process from another that has the port."""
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


def signal_reload(folder: TeamFolder, server: Server) -> bool:
    """Return whether it runs here."""
    if pid := _pid_in(folder.of(server)):
        with suppress(OSError):
            os.kill(pid, signal.SIGHUP)
            return True
    return False


def _pid_in(place: Path) -> int | None:
    """An id outlives its process, so it counts only if that still runs this configuration."""
    with suppress(OSError, ValueError):
        pid = int((place / server_config.PID_FILE).read_bytes())
        process = Path("/proc", str(pid))
        is_server = server_config.NATS_CONF.encode() in (process / "cmdline").read_bytes()
        return pid if is_server and (process / "cwd").samefile(place) else None
    return None
