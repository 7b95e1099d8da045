"""Which client process a relay works for. A client starts its hooks and its MCP server alike."""

import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_WRAPPERS = 6
PS_SECONDS = 0.5

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "busybox")
# SOL_LOCAL and LOCAL_PEERPID of macOS, which Python does not name.
_DARWIN_PEER = (0, 2)


def client_process(connection: Any) -> int | None:
    """The nearest ancestor of the process at the other end that is no shell."""
    with suppress(OSError, ValueError, struct.error, subprocess.SubprocessError):
        pid, _ = _parent_and_name(_peer(connection))
        for _ in range(MAX_WRAPPERS):
            parent, name = _parent_and_name(pid)
            if name not in _SHELLS:
                return pid if pid > 1 else None
            pid = parent
    return None


def _peer(connection: Any) -> int:
    option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else _DARWIN_PEER
    return int(struct.unpack_from("i", connection.getsockopt(*option, struct.calcsize("3i")))[0])


def _parent_and_name(pid: int) -> tuple[int, str]:
    if sys.platform == "linux":
        before, _, after = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
        _, parent, _ = after.split(maxsplit=2)
        return int(parent), before.partition("(")[2]
    said = subprocess.run(
        ["ps", "-o", "ppid=", "-o", "comm=", "-p", str(pid)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PS_SECONDS,
        check=True,
    )
    parent, program = said.stdout.split(maxsplit=1)
    return int(parent), Path(program.strip()).name.lstrip("-")
