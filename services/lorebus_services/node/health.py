"""Health, readiness and metrics over HTTP, for an operator who asks for them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lorebus.errors import Unavailable
from lorebus_services.node.metrics import exposition
from lorebus_services.node.node import Node

STOP_SECONDS = 1


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, which is more than an idle node does in all."""
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the node's."""
        yield


@asynccontextmanager
async def serving_health(address: str, node: Node) -> AsyncIterator[None]:
    config = uvicorn.Config(
        _app(node),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = _Server(config)
    with _listening(address) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.stopping.set()
            await serving


def _listening(address: str) -> socket.socket:
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        host = parts.hostname or "127.0.0.1"
        if parts.port is None:
            raise ValueError("it names no port")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, parts.port), family=family)
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"Cannot serve health and metrics at {address}: {error}.\n"
            "Set LOREBUS_HTTP, or `http` in config.toml, to a free PORT or HOST:PORT."
        ) from error


def _app(node: Node) -> Starlette:
    async def health(_: Request) -> Response:
        return JSONResponse({"ok": True})

    async def readiness(_: Request) -> Response:
        waiting = node.waiting_for()
        return JSONResponse({"ok": not waiting, "waiting_for": waiting}, 503 if waiting else 200)

    async def metrics(_: Request) -> Response:
        return Response(exposition(node.projections(), node.tally), media_type=CONTENT_TYPE_LATEST)

    routes = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}
    return Starlette(routes=[Route(path, answer) for path, answer in routes.items()])
