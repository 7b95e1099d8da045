"""Any value that DuckDB gives, as JSON and as text."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

# What starts a formula in a spreadsheet, also after blanks and in its wide form. Where lists are
# parted by semicolons or tabs, what follows one of those starts a cell too.
_FORMULA = re.compile(r"""^(?=[\s\0"]*+[=+\-@＝＋－＠]|[\t\r])|(?<=[;\t])(?=[ "]{0,9}[=+@])""")
_UNPRINTABLE_BYTE = re.compile(rb"[^ -\[\]-~]")


def json_value(value: object) -> object:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, dict):
        return {as_text(key): json_value(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(each) for each in value]
    return as_text(value)


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case bool() | float() | list() | tuple() | dict():
            shown = json_value(value)
            return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
        case date() | time():
            return _time_text(value)
        case timedelta():
            return _duration_text(value)
        case Decimal():
            return f"{value:f}"
        case bytes():
            return _UNPRINTABLE_BYTE.sub(lambda byte: b"\\x%02X" % byte[0][0], value).decode()
    return str(value)


def is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    return as_text(value) if is_number(value) else _FORMULA.sub("'", as_text(value))


def _time_text(value: date | time) -> str:
    """A timestamp without a zone is in UTC, as that is the zone of every query."""
    if isinstance(value, datetime):
        in_utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return f"{in_utc.isoformat()}Z"
    return value.isoformat()


def _duration_text(span: timedelta) -> str:
    """ISO 8601, such as P2DT3H."""
    size = abs(span)
    minutes, seconds = divmod(size.seconds, 60)
    exact = f"{seconds}.{size.microseconds:06}".rstrip("0").rstrip(".")
    parts = {"H": str(minutes // 60), "M": str(minutes % 60), "S": exact}
    clock = "".join(number + unit for unit, number in parts.items() if number != "0")
    text = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if span.days < 0 else ''}P{text or 'T0S'}"
