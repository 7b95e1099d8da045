"""Wire the node together, and run it until it is told to stop or nobody has use for it."""

import asyncio
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.base.settings import read_node_settings, read_settings
from lorebus.base.version import build
from lorebus.checkout.anchors.catalogue import fill_catalogues_early
from lorebus.errors import Refused, Unavailable
from lorebus.log.link import Bus
from lorebus.node_api.launch import Notify, node_of
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions import AnyQuestion
from lorebus_services.agents.adapter import CodingAdapter
from lorebus_services.node.api import Api, Commands
from lorebus_services.node.local_server import LocalServer
from lorebus_services.node.logs import rotate_logs, start_logging
from lorebus_services.node.nats_program import fetch_nats_server, find_nats_server
from lorebus_services.node.node import Node
from lorebus_services.search.heap import share_one_heap, trim_heap
from lorebus_services.search.models.model import Model

MAINTENANCE_SECONDS = 2.0
# A fold makes many objects and no cycles. Python's 700 would spend a third of a replay looking.
# Full collections come sooner than by default, so that cycles do not pile up between them.
COLLECTION_THRESHOLDS = (10_000, 4, 4)
# While a thread checks code, each step of another caller's answer waits this long for its turn.
THREAD_TURN_SECONDS = 0.0005
# The briefing that a node was started for is answered first.
WARM_UP_DELAY_SECONDS = 1.0
# What a question leaves to do, such as saving the view, is done by then.
TRIM_FOR_SECONDS = 10.0

log = logging.getLogger(__name__)


class AlreadyRunning(Refused):
    def __init__(self, home: Home) -> None:
        super().__init__(f"A node already runs for {home.root}.\nStop it with `lorebus down`.")


def serve(
    home: Home,
    *,
    notify: Notify,
    on_ready: Callable[[], None],
    may_fetch: bool = True,
    may_end: bool = False,
    commands: Callable[[Home, Node], Commands] | None = None,
) -> None:
    build()  # Now, before the files can change under the code that was loaded.
    os.umask(0o077)
    share_one_heap()
    fill_catalogues_early()
    gc.freeze()
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    gc.enable()
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    start_logging()
    home.prepare()
    process = node_of(home)
    lock = process.claim()
    if lock is None:
        raise AlreadyRunning(home)
    # The lock is never closed: `down` takes its release to mean that this process is gone.
    write_private(process.pid_path, str(os.getpid()).encode())
    program = fetch_nats_server(notify) if may_fetch else find_nats_server()
    if program is None:
        raise Unavailable("There is no nats-server yet.\nRun `lorebus doctor`, which fetches one.")
    server = LocalServer(home, program)
    asyncio.run(_run(home, server, lock, on_ready, commands, may_end=may_end))


async def _run(
    home: Home,
    server: LocalServer,
    lock: int,
    on_ready: Callable[[], None],
    commands: Callable[[Home, Node], Commands] | None,
    *,
    may_end: bool,
) -> None:
    stopping = asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, stopping.set)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(server.stop)
        await server.start()
        bus = Bus(server.address)
        stack.push_async_callback(bus.close)
        model = Model(lambda: read_settings(home), home.cache)
        stack.push_async_callback(model.close)
        node = Node(home, server, bus, model)
        stack.push_async_callback(node.close)
        coding = CodingAdapter(home, node, node.publisher)
        stack.push_async_callback(coding.close)

        async def answer(question: AnyQuestion, progress: Progress) -> object:
            if not _is_at_home(home, lock):
                stopping.set()
                await asyncio.Future()  # Closing hangs up, and the asker starts a new node.
            return await node.answer(question, progress)

        def on_command() -> None:
            if not home.cloud_mark.exists():  # There, only the setup may have a network.
                model.allow_fetching()

        run_command = commands(home, node) if commands else None
        api = Api(home.socket, answer, coding.converse, run_command, on_command=on_command)
        await stack.enter_async_context(api)
        # First of all: a child that found the socket closed would start another node.
        stack.push_async_callback(node.stop_learning)
        stack.callback(asyncio.create_task(_warm_up(home, model)).cancel)
        settings = read_node_settings(home)
        if settings.http:
            from lorebus_services.node.monitoring import serving_health

            await stack.enter_async_context(serving_health(str(settings.http), node))
        log.info("Node %d is ready", os.getpid())
        on_ready()
        patience_seconds = settings.patience_seconds if may_end else 0
        idleness = _Idleness(node, coding, server)
        async for _ in _maintenance(home, node, lock, stopping):
            if patience_seconds > 0 and await idleness.seconds() > patience_seconds:
                with suppress(OSError):
                    home.idle_mark.touch()
                stopping.set()
    log.info("Node %d has stopped", os.getpid())


async def _maintenance(
    home: Home, node: Node, lock: int, stopping: asyncio.Event
) -> AsyncIterator[None]:
    """Do the regular work, and yield after each round, until the node must stop."""
    trimmed_at = 0.0
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), MAINTENANCE_SECONDS)
        if stopping.is_set() or not _is_at_home(home, lock):
            return
        await node.maintain()
        rotate_logs(home)
        if trimmed_at < node.asked_at + TRIM_FOR_SECONDS:
            trimmed_at = time.monotonic()
            await asyncio.to_thread(trim_heap)
        yield


class _Idleness:
    """Measures for how long there was no question, agent, subscriber or queued write."""

    def __init__(self, node: Node, coding: CodingAdapter, server: LocalServer) -> None:
        self._node, self._coding, self._server = node, coding, server
        self._subscribed_at = 0.0

    async def seconds(self) -> float:
        if self._coding.idle_seconds and await self._server.has_other_clients():
            self._subscribed_at = time.monotonic()
        unsubscribed = time.monotonic() - self._subscribed_at
        return min(self._node.idle_seconds, self._coding.idle_seconds, unsubscribed)


async def _warm_up(home: Home, model: Model) -> None:
    """Load the model, but only in a home that agents use."""
    await asyncio.sleep(WARM_UP_DELAY_SECONDS)
    while not home.sessions.exists():
        await asyncio.sleep(WARM_UP_DELAY_SECONDS)
    await model.get(lambda *_: None)


def _is_at_home(home: Home, lock: int) -> bool:
    """Whether the home is still in its place. Else none of our paths leads to its files."""
    with suppress(OSError):
        return os.path.samestat(os.fstat(lock), node_of(home).lock_path.stat())
    return False
