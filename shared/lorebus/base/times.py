"""Times as people and agents type and read them."""

from datetime import UTC, datetime, timedelta

from lorebus.base.text import pattern
from lorebus.errors import Refused

_AGO = pattern(r"(\d{1,6}) ?([smhdw]|(?:sec|second|min|minute|hr|hour|day|wk|week)s?)(?: ago)?")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_BACK = {"today": 0, "yesterday": 1}
_DAY = pattern(r"\d{4}-?\d\d-?\d\d")
_REST_OF_DAY = timedelta(days=1, microseconds=-1)


def read_time(text: str, now: datetime, *, as_end: bool = False) -> datetime:
    """Parse a time, a day or an age.

    Without an offset it is in UTC, as every time that lorebus prints is. A day stands for its first
    moment, or `as_end` for its last.
    """
    text = text.strip().lower()
    try:
        if text in _DAYS_BACK:
            text = (now - timedelta(days=_DAYS_BACK[text])).date().isoformat()
        if ago := _AGO.fullmatch(text):
            return now - timedelta(**{_UNITS[ago[2][0]]: int(ago[1])})
        time = now if text == "now" else datetime.fromisoformat(text.upper())
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        return time + _REST_OF_DAY if as_end and _DAY.fullmatch(text) else time
    except (ValueError, OverflowError):
        raise Refused(
            "That is no time.\nGive one such as 2027-01-31, 2027-01-31T09:00:00Z, yesterday or 3d."
        ) from None


def time_text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
