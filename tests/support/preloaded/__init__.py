"""Start commands and nodes without waiting for their imports, which are most of their time.

Each worker keeps one server that has imported lorebus, and has run none of it. A small client asks
it to fork. The fork takes the client's arguments, streams, folder, environment and umask, and runs
the real entry point as a process of its own.

A fork shows nothing of what a program imports, and `ps` shows the server's arguments for it. To
test either, run `LOREBUS` itself, or use the fixture `cold_starts`.
"""

import atexit
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent


@cache
def _client():
    folder = tempfile.TemporaryDirectory(dir="/tmp")  # A socket's path must be short.
    path = f"{folder.name}/socket"
    client = (sys.executable, "-I", "-S", str(HERE / "client.py"), path)
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", HERE / "server.py", str(listener.fileno()), *client],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    return client


def preloaded(*program):
    """Return what to run in place of `PYTHON [OPTIONS] -m MODULE`."""
    return (*_client(), *program)
