"""How the memory grows, who uses it, and how fast it goes stale."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from starlette.responses import Response

from lorebus.domain.expiry import LIFETIME
from lorebus.errors import Refused
from lorebus_services.console.bars import Series, bars
from lorebus_services.console.catalogue import Row
from lorebus_services.console.visit import Visit

SPANS = {"30 days": 30, "90 days": 90, "1 year": 365, "5 years": 1826}
DEFAULT_DAYS = 30
MAX_NAMED_AGENTS = 4
MOST_USED_MEMORIES = 8

# An earlier moment is cut from the present's snapshot, since one of its own would take a replay.
_DAILY = """
    SELECT
        timezone('UTC', recorded_at)::DATE AS day, agent, count(*) AS number,
        CASE WHEN NOT holds THEN 'went stale' ELSE coalesce(cause, type[8:]) END AS what
    FROM events
    WHERE type IN ('memory-verified', 'memory-corrected', 'memory-forgotten')
        AND NOT undone AND epoch(recorded_at) BETWEEN ? AND ?
    GROUP BY ALL
"""
_UPKEEP = ("went stale", "corrected", "confirmed", "forgotten")


async def page(visit: Visit) -> Response:
    days = visit.number("days", DEFAULT_DAYS)
    days = days if days in SPANS.values() else DEFAULT_DAYS
    try:
        today = visit.moment.astimezone(UTC).date()
        first, horizon = today - timedelta(days=days - 1), today + LIFETIME
    except OverflowError:
        raise Refused("That time is off the calendar.\nChoose a nearer one.") from None
    rows = list((await visit.rows()).values())
    uses, upkeep = await _daily(visit, first) if rows else ({}, {})
    live = [row for row in rows if row.is_live]
    return await visit.page(
        "charts.html",
        days=days,
        spans=SPANS,
        statuses=Counter(row.status for row in rows),
        in_conflict=sum(bool(row.entry.conflicts) for row in live),
        growth=bars(_growth(rows), first, today, running=True),
        use=bars(_busiest(uses), first, today),
        staleness=bars(upkeep, first, today),
        expiry=bars(_expiry(live), today, horizon),
        most_used=heapq.nlargest(MOST_USED_MEMORIES, (r for r in live if r.uses), lambda r: r.uses),
    )


async def _daily(visit: Visit, first: date) -> tuple[Series, Series]:
    span = [datetime.combine(first, time(), UTC).timestamp(), visit.moment.timestamp()]
    uses: defaultdict[str, Counter[date]] = defaultdict(Counter)
    upkeep = {what: Counter[date]() for what in _UPKEEP}
    for row in (await visit.desk.lore.sql(_DAILY, parameters=span)).rows:
        if row["what"] == "used":
            uses[row["agent"] or "unknown"][row["day"]] += row["number"]
        elif row["what"] in upkeep:
            upkeep[row["what"]][row["day"]] += row["number"]
    return uses, upkeep


def _growth(rows: Iterable[Row]) -> Series:
    names = {"active": "still active", "stale": "now stale"}
    series = {name: Counter[date]() for name in (*names.values(), "now gone")}
    for row in rows:
        series[names.get(row.status, "now gone")][row.created_at.date()] += 1
    return series


def _expiry(live: Iterable[Row]) -> Series:
    return {"expires": Counter(row.expires_at.date() for row in live if row.expires_at)}


def _busiest(uses: Series) -> Series:
    agents = sorted(uses, key=lambda agent: (-sum(uses[agent].values()), agent))
    named, others = agents[:MAX_NAMED_AGENTS], agents[MAX_NAMED_AGENTS:]
    rest = (
        {"all others": sum((Counter(uses[a]) for a in others), Counter[date]())} if others else {}
    )
    return {agent: uses[agent] for agent in named} | rest
