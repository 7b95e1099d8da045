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
    return f"{loss_notice(standing.lost_events)} `lorebus restore` puts them back."


def loss_notice(lost_events: int) -> str:
    return (
        f"The log is damaged or was replaced, and lacks {lost_events:,} of its events. "
        "This machine still holds and serves them."
    )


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
    return f"{refusal_notice(team.refused)}: see `lorebus team outbox`."


def refusal_notice(refused: int) -> str:
    return f"The bus refused {refused:,} of the queued writes, or got them too late"


def _age(span: timedelta) -> str:
    unit = next((name for name, length in _UNITS.items() if span >= length), "second")
    return count(max(span // _UNITS.get(unit, timedelta(seconds=1)), 0), unit)
