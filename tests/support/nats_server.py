"""A real NATS server with JetStream for tests: in a container if possible, else a local process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from lorebus_services.node.nats_program import fetch_nats_server

IMAGE = "nats:2.15.1-alpine"
CONTAINER_PORT = 4222
LOOPBACK = "127.0.0.1"

ENGINE_TIMEOUT_SECONDS = 2
START_TIMEOUT_SECONDS = 30
STOP_TIMEOUT_SECONDS = 10
POLL_SECONDS = 0.01

# Besides DOCKER_HOST, these are where testcontainers learns of an engine.
_ENGINE_SIGNS = ("/var/run/docker.sock", "~/.docker/contexts", "~/.testcontainers.properties")


@contextmanager
def running_nats(folder: Path) -> Iterator[str]:
    """Yield the loopback URL of a ready server without auth. A local one writes to `folder`."""
    with _in_container() if _docker_answers() else _as_process(folder) as url:
        yield url


@cache
def _docker_answers() -> bool:
    # Looking first spares a machine without Docker the import, which takes 0.4 s.
    signs = (Path(sign).expanduser().exists() for sign in _ENGINE_SIGNS)
    if not os.environ.get("DOCKER_HOST") and not any(signs):
        return False
    from testcontainers.core.docker_client import DockerClient
    from testcontainers.core.utils import inside_container

    # Each transport has its own errors, and all of them mean the same here.
    with suppress(Exception):
        engine = DockerClient(timeout=ENGINE_TIMEOUT_SECONDS)
        with closing(engine.client):
            # Our loopback is not the engine's if it is remote, or if we run in a container.
            is_local = engine.host() in ("localhost", LOOPBACK) and not inside_container()
            return is_local and bool(engine.client.ping())
    return False


@contextmanager
def _in_container() -> Iterator[str]:
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    ready = LogMessageWaitStrategy("Server is ready").with_startup_timeout(START_TIMEOUT_SECONDS)
    container = DockerContainer(IMAGE, command="--jetstream").waiting_for(ready)
    # Docker's own form for an address. testcontainers' methods publish on every interface.
    container.ports[str(CONTAINER_PORT)] = (LOOPBACK, None)  # type: ignore[assignment]
    with container:
        yield f"nats://{LOOPBACK}:{container.get_exposed_port(CONTAINER_PORT)}"


@contextmanager
def _as_process(folder: Path) -> Iterator[str]:
    folder.mkdir(parents=True, exist_ok=True)
    server = _start(folder)
    try:
        yield _url_once_ready(server, folder)
    finally:
        _stop(server)


@cache
def _program() -> Path:
    return fetch_nats_server(lambda step: print(step, file=sys.stderr)).path


def _start(folder: Path) -> subprocess.Popen[bytes]:
    # The server picks the port: one that we picked could be taken before it binds.
    address = ("--addr", LOOPBACK, "--port", "-1", "--ports_file_dir", str(folder))
    with (folder / "nats.log").open("wb") as log:
        return subprocess.Popen(
            [_program(), *address, "--jetstream", "--store_dir", folder],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _url_once_ready(server: subprocess.Popen[bytes], folder: Path) -> str:
    """The server writes its ports file once it listens, which is after JetStream has started."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        for ports in folder.glob(f"*_{server.pid}.ports"):
            with suppress(json.JSONDecodeError):
                return str(json.loads(ports.read_bytes())["nats"][0])
        time.sleep(POLL_SECONDS)
    raise RuntimeError(f"nats-server did not start. Its log:\n{(folder / 'nats.log').read_text()}")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(STOP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
