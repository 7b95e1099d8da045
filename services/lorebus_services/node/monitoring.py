"""Health, readiness and metrics over HTTP, for an operator who asks for them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import accumulate
from urllib.parse import urlsplit

import uvicorn
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lorebus.errors import Unavailable
from lorebus_services.node.node import LATENCY_BOUNDS_SECONDS, Node
from lorebus_services.projector.projection import Projection

_GAUGES = {
    "position": "The position of the newest message that the view has read.",
    "lag_events": "Messages of the stream that the view's file lacks, as far as is known.",
    "memories": "Memories of any status.",
    "erasure_pending_events": "Messages of erased memories that the stream may still hold.",
    "bus_online": "1 if the repository's bus answers.",
    "outbox_queued": "Writes that wait for the team's bus.",
    "outbox_refused": "Queued writes that the team's bus refused.",
}

STOP_SECONDS = 1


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
    registry = CollectorRegistry()
    registry.register(_NodeCollector(node))
    ProcessCollector(registry=registry)

    async def health(_: Request) -> Response:
        return JSONResponse({"ok": True})

    async def readiness(_: Request) -> Response:
        waiting = node.waiting_for()
        return JSONResponse({"ok": not waiting, "waiting_for": waiting}, 503 if waiting else 200)

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    routes = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}
    return Starlette(routes=[Route(path, answer) for path, answer in routes.items()])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Just wait. Uvicorn's own loop wakes ten times a second, more than an idle node does."""
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the node."""
        yield


class _NodeCollector(Collector):
    """Give the node's state as metrics. No label holds a memory's text or a prompt."""

    def __init__(self, node: Node) -> None:
        self._projections, self._counters = node.projections, node.counters

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges()
        yield from self._events()
        verdicts = CounterMetricFamily("lorebus_verdicts", "Verdicts given.", labels=["verdict"])
        for verdict, number in self._counters.verdicts.items():
            verdicts.add_metric([verdict], number)
        yield from (verdicts, self._latency())

    def _gauges(self) -> Iterator[Metric]:
        values = {repo: _values(each) for repo, each in self._projections.items()}
        for name, says in _GAUGES.items():
            gauge = GaugeMetricFamily(f"lorebus_{name}", says, labels=["repo"])
            for repo, each in values.items():
                gauge.add_metric([repo], each[name])
            yield gauge

    def _events(self) -> Iterator[Metric]:
        events = CounterMetricFamily(
            "lorebus_events", "Events in the log.", labels=["repo", "type"]
        )
        aside = CounterMetricFamily("lorebus_set_aside", "Invalid messages.", labels=["repo"])
        for repo, projection in self._projections.items():
            fold = projection.fold
            aside.add_metric([repo], fold.counts["set-aside"])
            for kind, number in fold.types.items():
                events.add_metric([repo, kind], number)
        yield from (events, aside)

    def _latency(self) -> Metric:
        says = "How long the node took to answer."
        latency = HistogramMetricFamily("lorebus_answer_seconds", says, labels=["question"])
        bounds = [*map(str, map(float, LATENCY_BOUNDS_SECONDS)), "+Inf"]
        for question, buckets in self._counters.buckets.items():
            totals = accumulate(float(buckets[at]) for at in range(len(bounds)))
            pairs = list(zip(bounds, totals, strict=True))
            latency.add_metric([question], pairs, self._counters.seconds[question])
        return latency


def _values(projection: Projection) -> dict[str, float]:
    fold, team = projection.fold, projection.team_state()
    return {
        "position": fold.mark.position,
        "lag_events": projection.unread + len(fold.unsaved.log),
        "memories": len(fold.logged.memories),
        "erasure_pending_events": len(fold.to_delete),
        "bus_online": team.online if team else 1,
        "outbox_queued": team.queued if team else 0,
        "outbox_refused": team.refused if team else 0,
    }
