"""The node's state as Prometheus metrics. No label holds a memory's text or a prompt."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from lorebus_services.node.tally import LATENCY_BOUNDS_SECONDS, Tally
from lorebus_services.projector.projection import Projection

_GAUGES = {
    "position": "The position of the newest message that the view has folded.",
    "lag_events": "Messages of the stream that the view's file lacks, as far as is known.",
    "memories": "Memories of any status.",
    "erasure_pending_events": "Messages of erased memories that the stream may still hold.",
    "bus_online": "1 if the repository's bus answers.",
    "outbox_queued": "Writes that wait for the team's bus.",
    "outbox_refused": "Queued writes that the team's bus refused.",
}


def exposition(projections: Mapping[str, Projection], tally: Tally) -> bytes:
    registry = CollectorRegistry()
    registry.register(_NodeCollector(projections, tally))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _NodeCollector(Collector):
    def __init__(self, projections: Mapping[str, Projection], tally: Tally) -> None:
        self._projections, self._tally = projections, tally

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges()
        yield from self._events()
        verdicts = CounterMetricFamily("lorebus_verdicts", "Verdicts given.", labels=["verdict"])
        for verdict, number in self._tally.verdicts.items():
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
        aside = CounterMetricFamily("lorebus_set_aside", "Messages set aside.", labels=["repo"])
        for repo, projection in self._projections.items():
            fold = projection.stored.fold
            aside.add_metric([repo], fold.counts["set-aside"])
            for kind, number in fold.types.items():
                events.add_metric([repo, kind], number)
        yield from (events, aside)

    def _latency(self) -> Metric:
        says = "How long the node took to answer."
        latency = HistogramMetricFamily("lorebus_answer_seconds", says, labels=["question"])
        bounds = [*map(str, map(float, LATENCY_BOUNDS_SECONDS)), "+Inf"]
        for question, buckets in self._tally.buckets.items():
            totals = accumulate(float(buckets[at]) for at in range(len(bounds)))
            pairs = list(zip(bounds, totals, strict=True))
            latency.add_metric([question], pairs, self._tally.seconds[question])
        return latency


def _values(projection: Projection) -> dict[str, float]:
    fold, team = projection.stored.fold, projection.team_state()
    return {
        "position": fold.mark.position,
        "lag_events": projection.unread + len(fold.unsaved.log),
        "memories": len(fold.logged.memories),
        "erasure_pending_events": len(fold.doomed),
        "bus_online": team.online if team else 1,
        "outbox_queued": team.queued if team else 0,
        "outbox_refused": team.refused if team else 0,
    }
