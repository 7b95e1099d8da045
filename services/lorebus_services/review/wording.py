"""What every format says alike, and the form in which other people's text may enter one."""

import re
from collections import Counter

from lorebus.base.text import count
from lorebus.language.secrets import mask_secrets
from lorebus.results import Finding, Reviewed

MAX_TEXT_CHARS = 1_500

LEARN_COMMAND = "lorebus learn --diff"

# What a terminal would obey, what ends a line for some reader, and what reorders the text around.
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """One line of bounded length, with no secret in it and nothing for a terminal or a CI log."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], mask_secrets(text))
    # CI runners obey `##[command]` and `##vso[command]` anywhere in a line of output.
    text = re.sub(r"(##(?:vso)?)\[", r"\1 [", text, flags=re.IGNORECASE)
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[: MAX_TEXT_CHARS - 1]}…"


def sentence(text: str) -> str:
    """Prose, in which the spacing means nothing."""
    return inert(" ".join(text.split()))


def place(finding: Finding) -> str:
    return f"{inert(finding.path)}:{finding.line}"


def unsaid_fact(finding: Finding) -> str:
    """The memory's fact, unless the message has it already."""
    return "" if finding.fact in finding.message else sentence(finding.fact)


def explanation(finding: Finding) -> list[str]:
    """The lines for a format that has one field for it all."""
    lines = [sentence(finding.message)]
    if finding.suggestion is not None:
        lines.append(f"Suggested line: {inert(finding.suggestion)}")
    fact = unsaid_fact(finding)
    return [*lines, f"Memory {inert(finding.memory)}{': ' if fact else ''}{fact}"]


def summary(reviewed: Reviewed) -> str:
    if not (reviewed.files or reviewed.findings):
        return "There are no changes to review."
    levels = Counter(each.level for each in reviewed.findings)
    tally = ", ".join(count(number, level) for level, number in levels.items()) or "no findings"
    fixed = f" Fixed {count(len(reviewed.fixed), 'line')}." if reviewed.fixed else ""
    files = count(reviewed.files, "changed file")
    return f"Reviewed {files} against {reviewed.base[:10]}: {tally}.{fixed}"
