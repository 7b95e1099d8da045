"""Keep the home's private nats-server running: on loopback, with one user and a lasting port."""

import asyncio
import logging
import os
import secrets
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.log.address import BusAddress, Credentials
from lorebus.log.link import Interrupted, Link, client_name
from lorebus.log.subjects import as_principal, system_principal
from lorebus.node_api.launch import STOP_SECONDS, server_of
from lorebus_services.node.nats_program import NatsProgram
from lorebus_services.node.nats_program.program import last_words

HOST = "127.0.0.1"
PASSWORD_BYTES = 24


# A large store takes a while to open.
READY_SECONDS = 120.0
READY_POLL_SECONDS = 0.01
START_ATTEMPTS = 3
HEALTH_SECONDS = 2.0
FAILED_CHECKS_BEFORE_RESTART = 3
RESTART_PAUSE_SECONDS = 1.0
ADDRESS_WAIT_SECONDS = 15.0

# Any user may ask this about their own account.
_LIST_CONNECTIONS = "$SYS.REQ.ACCOUNT.PING.CONNZ"

log = logging.getLogger(__name__)


class LocalServer:
    def __init__(self, home: Home, program: NatsProgram) -> None:
        self.program, self._home = program, home
        self._locked = server_of(home)
        self._log_path = home.logs / "nats-server.log"
        self._process: asyncio.subprocess.Process | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self._is_up = False
        self._failure = Unavailable("nats-server is slow to start.\nTry again in a moment.")

    @property
    def pid(self) -> int:
        return self._process.pid if self._process else 0

    @property
    def is_up(self) -> bool:
        return self._is_up

    async def address(self) -> BusAddress:
        """Return where it listens, waiting through a restart."""
        try:
            async with asyncio.timeout(ADDRESS_WAIT_SECONDS):
                while not (self._is_up and self._locked.is_running()):
                    await asyncio.sleep(READY_POLL_SECONDS)
        except TimeoutError:
            raise self._failure from None
        return self._address

    async def has_other_clients(self) -> bool:
        """Whether another process is connected, such as a subscriber. In doubt, one is."""
        with suppress(Interrupted, KeyError):
            listed = await self._link.guard(self._link.request(_LIST_CONNECTIONS))
            return any(each.get("name") != client_name() for each in listed["data"]["connections"])
        return True

    async def start(self) -> None:
        link = await self._launch()
        self._supervisor = asyncio.create_task(self._supervise(link))

    async def stop(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        await self._end_process()

    async def _supervise(self, link: Link) -> None:
        while True:
            try:
                await _watch(link, self._home.store)
            finally:
                self._is_up = False
                await link.close()
            log.warning("nats-server stopped answering; restarting it")
            link = await self._relaunch()

    async def _relaunch(self) -> Link:
        while True:
            try:
                return await self._launch()
            except Unavailable as failure:
                self._failure = failure
                await asyncio.sleep(RESTART_PAUSE_SECONDS)

    async def _launch(self) -> Link:
        for _ in range(START_ATTEMPTS):  # Another program may take the port before the server.
            await self._end_process()
            if link := await self._await_ready(await self._spawn()):
                self._is_up, self._link = True, link
                return link
        raise Unavailable(
            f"{self.program.path} did not start: {last_words(self._log_path)}\n"
            f"See {self._log_path}, or set LOREBUS_NATS_SERVER to another nats-server."
        )

    async def _spawn(self) -> asyncio.subprocess.Process:
        await asyncio.to_thread(self._locked.stop)  # One that a killed node left behind.
        with suppress(OSError):  # Writing the configuration then says what is wrong.
            self._home.bus.mkdir(exist_ok=True)
        config, self._address = _configure(self._home)
        lock = self._locked.claim()
        if lock is None:
            raise Unavailable(f"{self._locked.lock_path} is held.\nRun `lorebus down`.")
        try:
            with self._log_path.open("ab") as output:
                self._process = await asyncio.create_subprocess_exec(
                    *(self.program.path, "--config", config, "--store_dir", self._home.bus),
                    *("--pid", self._locked.pid_path),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[lock],
                    start_new_session=True,
                )
        except OSError as error:
            if error.filename == str(self.program.path):
                message = f"Cannot run {error.filename}: {error.strerror}.\nRun `lorebus down`."
                raise Unavailable(message) from error
            raise DiskTrouble(self._home.logs, error) from error
        finally:
            os.close(lock)
        return self._process

    async def _await_ready(self, process: asyncio.subprocess.Process) -> Link | None:
        deadline = time.monotonic() + READY_SECONDS
        while process.returncode is None and time.monotonic() < deadline:
            with suppress(Interrupted):
                return await Link.open(self._address)
            await asyncio.sleep(READY_POLL_SECONDS)
        return None

    async def _end_process(self) -> None:
        if (process := self._process) is None:
            return
        for end in (process.terminate, process.kill):
            with suppress(ProcessLookupError, TimeoutError):
                if process.returncode is None:
                    end()
                await asyncio.wait_for(process.wait(), STOP_SECONDS / 2)


async def _watch(link: Link, store: Path) -> None:
    """Return once the server has ended, hangs, has lost its store, or has turned JetStream off
    after a failed write."""
    failures = 0
    while failures < FAILED_CHECKS_BEFORE_RESTART:
        await asyncio.wait(
            [link.lost], timeout=RESTART_PAUSE_SECONDS if failures else HEALTH_SECONDS
        )
        if not (link.is_open and os.access(store, os.F_OK)):
            return
        try:
            await link.api("INFO")
            failures = 0
        except Interrupted:
            failures += 1


def _configure(home: Home) -> tuple[Path, BusAddress]:
    """Write the server's configuration. Return its path, and where the server will listen."""
    credentials, port = _credentials(home), _free_port(_last_port(home))
    address = BusAddress(
        url=f"nats://{HOST}:{port}",
        principal=credentials.user,
        credentials=str(home.credentials),
        store=str(home.store),
    )
    path = home.bus / "nats.conf"
    _write_if_changed(path, _config(port, credentials).encode())
    _write_if_changed(home.bus_address, msgspec.json.encode(address))
    return path, address


def _config(port: int, credentials: Credentials) -> str:
    # Without `sync_interval` the server acknowledges at once, and syncs every two minutes.
    # The default limit follows the free space at start-up, and can fall below what is stored.
    return f"""\
listen: "{HOST}:{port}"
authorization {{ user: "{credentials.user}", password: "{credentials.password}", timeout: 10 }}
jetstream {{
  max_file_store: 1TB
  sync_interval: always
}}
"""


def _credentials(home: Home) -> Credentials:
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.json.decode(home.credentials.read_bytes(), type=Credentials)
        if saved.user == as_principal(saved.user) and saved.password.isalnum():
            return saved
    credentials = Credentials(system_principal(), secrets.token_hex(PASSWORD_BYTES))
    write_private(home.credentials, msgspec.json.encode(credentials) + b"\n")
    return credentials


def _last_port(home: Home) -> int:
    last = BusAddress.saved_in(home)
    port = last.url.rpartition(":")[2] if last else ""
    return int(port) if port.isdecimal() else 0


def _free_port(preferred: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except (OSError, OverflowError):
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _write_if_changed(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            return
    write_private(path, data)
