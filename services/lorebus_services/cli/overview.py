"""`lorebus stats`, laid out for people."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from click import style

from lorebus.analysis.results import Row, Stats
from lorebus.plurals import count
from lorebus_services.cli.render import one_line, short, time_text
from lorebus_services.cli.tables import table


def overview(stats: Stats) -> Iterator[str]:
    is_one = len(stats.repos) == 1
    whose = one_line(stats.repos[0]) if is_one else f"{len(stats.repos):,} repositories"
    yield f"{style(whose, bold=True)}, at {time_text(stats.as_of)}"
    if not stats.events:
        yield "Nothing is recorded yet. `lorebus remember` stores a first memory."
        return
    yield from (f"  {name:<12}{says}" for name, says in _figures(stats))
    learning = [
        {
            "reader": f"{each['author']}/{each['agent']}",
            "learnt from": f"{each['source_author']}/{each['source_agent']}",
            "uses": each["uses"],
        }
        for each in stats.learning
    ]
    for title, rows in (
        ("Most used", stats.most_used),
        ("Who learns from whom", learning),
        ("Files whose memories go stale fastest", stats.stalest_files),
        ("Next to expire", stats.expiring),
    ):
        yield from _section(title, [_readable(row, with_repo=not is_one) for row in rows])


def _figures(stats: Stats) -> Iterator[tuple[str, str]]:
    yield "Memories", ", ".join(f"{n:,} {status}" for status, n in stats.memories.items()) or "none"
    yield "Events", f"{sum(stats.events.values()):,}"
    yield "Use", f"{count(stats.uses, 'use')}; {count(stats.sessions, 'agent session')}"
    yield "Conflicts", f"{stats.open_conflicts:,} open"
    yield "Expiring", f"{stats.expiring_this_week:,} within 7 days"
    if (hours := stats.median_hours_to_correction) is not None:
        corrected = f"{stats.corrected_after_stale:,} after going stale"
        yield "Corrected", f"{corrected}, in a median of {hours:,g} hours"


def _readable(row: Row, *, with_repo: bool) -> Row:
    forms: dict[str, Callable[[Any], str]] = {"id": short, "expires_at": time_text}
    kept = ((name, value) for name, value in row.items() if with_repo or name != "repo")
    return {n.replace("_", " "): forms[n](v) if n in forms else v for n, v in kept}


def _section(title: str, rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        yield from ("", style(title, bold=True))
        yield from table(list(rows[0]), rows, indent="  ")
