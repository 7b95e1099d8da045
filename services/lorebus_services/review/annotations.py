"""A review as GitHub's workflow commands, which it shows beside the lines."""

from collections.abc import Iterator

from lorebus.results import Finding, Reviewed
from lorebus_services.review.wording import (
    LEARN_COMMAND,
    explanation,
    inert,
    place,
    sentence,
    summary,
)

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def as_annotations(reviewed: Reviewed) -> str:
    return "\n".join(_lines(reviewed))


def _lines(reviewed: Reviewed) -> Iterator[str]:
    yield from map(_annotation, reviewed.findings)
    for draft in reviewed.proposals:
        text = f"{sentence(draft.fact)}\nStore it with `{LEARN_COMMAND}`."
        yield _command("notice", text, title="lorebus proposes a rule")
    yield summary(reviewed)


def _annotation(finding: Finding) -> str:
    # The log shows the text alone, and a forgotten file is not among those that the diff shows.
    text = f"{place(finding)}: " + "\n".join(explanation(finding))
    where = {"file": inert(finding.path), "line": str(finding.line)}
    return _command(_COMMANDS[finding.level], text, **where, title=f"lorebus {finding.rule}")


def _command(name: str, text: str, **properties: str) -> str:
    listed = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{name} {listed}::{text.translate(_IN_DATA)}"
