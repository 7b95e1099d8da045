"""Listen, say where, and serve until told to stop."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress

import uvicorn

from lorebus.errors import Unavailable
from lorebus_services.console.app import site
from lorebus_services.console.desks import Desks
from lorebus_services.console.gate import Gate, Keys

DEFAULT_PORT = 7411
STOP_SECONDS = 3

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Console(uvicorn.Server):
    def __init__(
        self,
        desks: Desks,
        keys: Keys,
        *,
        host: str = "127.0.0.1",
        port: int | None = None,
        other_names: Sequence[str] = (),
    ) -> None:
        self._desks, self._stopping = desks, asyncio.Event()
        self._listener = _listening(host, port)
        name = _EVERYWHERE.get(host, host)
        self.url = (
            f"http://{f'[{name}]' if ':' in name else name}:{self._listener.getsockname()[1]}/"
        )
        config = uvicorn.Config(
            Gate(site(desks, keys, self._stopping), keys, [name, *other_names]),
            log_config=None,
            log_level="error",
            access_log=False,  # An address may hold the token, or a search.
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        super().__init__(config)

    async def run_until_stopped(self, on_ready: Callable[[], None]) -> None:
        with self._listener:
            async with aclosing(self._desks):
                await self._desks.open_first()
                on_ready()
                await self.serve([self._listener])

    def stop(self) -> None:
        self._stopping.set()
        self.should_exit = True

    def stop_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.stop)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would wait for the feeds, and then die of the signal."""
        yield


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        if port is None:
            with suppress(OSError):
                return socket.create_server((host, DEFAULT_PORT), family=family)
        return socket.create_server((host, port or 0), family=family)
    except (OSError, TypeError, ValueError) as error:
        raise Unavailable(
            f"Cannot listen on {host}{f', port {port}' if port else ''}: {error}.\n"
            "Give another --host or --port, or leave them out."
        ) from error
