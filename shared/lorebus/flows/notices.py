"""What an answer has to say besides its memories."""

from datetime import datetime, timedelta

from lorebus.plurals import count
from lorebus.view.questions import Standing, TeamState

_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


def notice_of(standing: Standing, now: datetime, *more: str | None) -> str | None:
    parts = (offline_notice(standing.team, now), _loss(standing), _refusals(standing.team), *more)
    return " ".join(filter(None, parts)) or None


def _loss(standing: Standing) -> str | None:
    if not standing.lost_events:
        return None
    lost = standing.lost_events
    return f"The log was replaced, and lacks {lost:,} of its events: see `lorebus doctor`."


def offline_notice(team: TeamState | None, now: datetime) -> str | None:
    if team is None or team.online:
        return None
    if team.synced_at is None:
        return "Offline: the team's bus is out of reach, and has never been read from here."
    return (
        f"Offline: the team's bus is out of reach. This view is {_age(now - team.synced_at)} old "
        f"({team.synced_at:%Y-%m-%dT%H:%M:%SZ})."
    )


def _refusals(team: TeamState | None) -> str | None:
    if not (team and team.refused):
        return None
    return f"The bus refused {team.refused:,} of the queued writes: see `lorebus team outbox`."


def _age(span: timedelta) -> str:
    unit = next((name for name, length in _UNITS.items() if span >= length), "second")
    return count(max(span // _UNITS.get(unit, timedelta(seconds=1)), 0), unit)
