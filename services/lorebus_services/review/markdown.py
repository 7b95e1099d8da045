"""A review as a pull-request comment.

Backslashes are not enough on GitHub, which looks for mentions, references and addresses in the
rendered text. It leaves code alone, so any word that is more than a word goes into a code span.
Other people's text never starts a line.
"""

import re
from collections.abc import Iterator

from lorebus.draft import Draft
from lorebus.plurals import count
from lorebus.results import Finding, Reviewed
from lorebus_services.review.wording import (
    LEARN_COMMAND,
    inert,
    place,
    sentence,
    summary,
    unsaid_fact,
)

# GitHub takes 65,536 characters. The rest is for the headings and the closing lines.
MAX_ITEMS_BYTES = 64_000

_PIECE = re.compile(r"(\(?)(?:`([^`]+)`|(\S+?))([.,;:!?)]{0,3})(?= |$)")
# Seven hexadecimal digits would become a link to a commit.
_PLAIN = re.compile(r"(?!.*[0-9a-fA-F]{7})[\"']?(?:[^\W\d_]+(?:['’-][^\W\d_]+)*|\d[\d,]*)[\"']?")


def as_markdown(reviewed: Reviewed) -> str:
    return "\n\n".join(_blocks(reviewed))


def _blocks(reviewed: Reviewed) -> Iterator[str]:
    yield f"### lorebus review\n\n{summary(reviewed)}"
    room, left_out = MAX_ITEMS_BYTES, 0
    for opening, items, closing in _sections(reviewed):
        shown = []
        for item in items:
            room -= len(item.encode()) + 2
            shown += [item] if room >= 0 else []
        left_out += len(items) - len(shown)
        yield from filter(None, (opening, *shown, closing)) if shown else ()
    if left_out:
        yield f"{left_out:,} more did not fit. `lorebus review` shows them all."


def _sections(reviewed: Reviewed) -> Iterator[tuple[str, list[str], str]]:
    """The most pressing first, since the last are left out when the room runs out."""
    notes = [_finding(each, "Note") for each in reviewed.findings if each.level == "note"]
    problems = [_finding(f, f.level.title()) for f in reviewed.findings if f.level != "note"]
    yield "", problems + [_finding(each, "Fixed") for each in reviewed.fixed], ""
    hint = f"To store these, run `{LEARN_COMMAND}` on this branch."
    yield "#### Proposed rules", list(map(_proposal, reviewed.proposals)), hint
    title = f"{count(len(notes), 'note')} on the changed code"
    yield f"<details>\n<summary>{title}</summary>", notes, "</details>"


def _finding(finding: Finding, label: str) -> str:
    message = _prose(sentence(finding.message))
    lines = [f"- **{label}** at {_code(place(finding))} ({finding.rule}): {message}"]
    if finding.suggestion is not None:
        line = inert(finding.suggestion)
        fence = _ticks(line, at_least=3)
        lines += [f"{fence}diff", f"+{line}", fence]
    fact = _prose(unsaid_fact(finding))
    lines.append(f"> Memory {_code(inert(finding.memory))}{': ' if fact else ''}{fact}")
    return "\n  ".join(lines)


def _proposal(draft: Draft) -> str:
    cited = [draft.citations] if isinstance(draft.citations, str) else draft.citations
    places = f"\n  > At {_code(inert(', '.join(cited)))}" if cited else ""
    return f"- **Rule**: {_prose(sentence(draft.fact))}{places}"


def _prose(text: str) -> str:
    return _PIECE.sub(_piece, text)


def _piece(match: re.Match[str]) -> str:
    before, quoted, word, after = match.groups()
    return match[0] if word and _PLAIN.fullmatch(word) else before + _code(quoted or word) + after


def _code(text: str) -> str:
    # Some parsers, GitHub's among them, open no span with a very long run of backticks.
    text = re.sub("`{9,}", "````…````", text)
    ticks = _ticks(text, at_least=1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _ticks(text: str, *, at_least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end its span or its block."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
