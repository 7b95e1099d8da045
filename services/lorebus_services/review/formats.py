"""Findings as a pull-request comment, a SARIF log or GitHub annotations, and their shared wording.

Other people's text enters a format only through `inert`, and never starts a line. In Markdown,
backslashes are not enough: GitHub looks for mentions, references and addresses in the rendered
text. It leaves code alone, so any word that is more than a word goes into a code span.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from msgspec.structs import replace

from lorebus.base.text import count
from lorebus.base.version import VERSION
from lorebus.domain.ids import derived_id, short_id
from lorebus.draft import Draft
from lorebus.language.secrets import mask_secrets
from lorebus.results import Finding, Linted, Reviewed

MAX_TEXT_CHARS = 1_500

LEARN_COMMAND = "lorebus learn --diff"

Report = Reviewed | Linted

# What a terminal would obey, what ends a line for some reader, and what reorders the text around.
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# GitHub takes 65,536 characters. The rest is for the headings and the closing lines.
MAX_ITEMS_BYTES = 64_000

_PIECE = re.compile(r"(\(?)(?:`([^`]+)`|(\S+?))([.,;:!?)]{0,3})(?= |$)")
# Seven hexadecimal digits would become a link to a commit.
_PLAIN = re.compile(r"(?!.*[0-9a-fA-F]{7})[\"']?(?:[^\W\d_]+(?:['’-][^\W\d_]+)*|\d[\d,]*)[\"']?")

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

# The usual level, what the finding means, and what to do about it.
_RULES = {
    "sync-omission": (
        "error",
        "Places that must change together did not.",
        "Change this place too, or run `lorebus review --fix`. "
        "If the rule no longer holds, run `lorebus forget` with the memory's id.",
    ),
    "list-omission": (
        "error",
        "A list gained, lost or renamed an entry, and one that mirrors it did not.",
        "Change this list too. "
        "If the lists need not match, run `lorebus forget` with the memory's id.",
    ),
    "forbidden-pattern": (
        "error",
        "A new line matches the pattern that a convention forbids.",
        "Write it as the convention says. "
        "If that no longer holds, run `lorebus forget` with the memory's id.",
    ),
    "memory-outdated": (
        "warning",
        "The change edits or removes the evidence of a memory.",
        "Run `lorebus confirm` if the fact is still true, and `lorebus correct` if it is not.",
    ),
    "memory-applies": (
        "note",
        "A memory bears on the changed code.",
        "Check that the change agrees with the fact.",
    ),
    "memory-unreadable": (
        "error",
        "A file of the shared folder has a mistake, so it gives no memory.",
        "Mend the line, or delete the file.",
    ),
    "dead-reference": (
        "error",
        "An instruction file names a path, an identifier or a command that is gone.",
        "Bring the line up to date, or delete it.",
    ),
}

# In a message, braces make a placeholder and brackets a link (sections 3.11.5 and 3.11.6).
_IN_MESSAGE = str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]", "\\": r"\\"})

# The one fingerprint that GitHub reads.
_FINGERPRINT = "primaryLocationLineHash"

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def as_markdown(reviewed: Report) -> str:
    return "\n\n".join(_blocks(reviewed))


def _blocks(reviewed: Report) -> Iterator[str]:
    command = "lorebus review" if isinstance(reviewed, Reviewed) else "lorebus lint"
    said = summary(reviewed)
    yield f"### {command}\n\n{said if isinstance(reviewed, Reviewed) else _prose(said)}"
    room, left_out = MAX_ITEMS_BYTES, 0
    for opening, items, closing in _sections(reviewed):
        shown = []
        for item in items:
            room -= len(item.encode()) + 2
            shown += [item] if room >= 0 else []
        left_out += len(items) - len(shown)
        yield from filter(None, (opening, *shown, closing)) if shown else ()
    if left_out:
        yield f"{left_out:,} more did not fit. `{command}` shows them all."


def _sections(reviewed: Report) -> Iterator[tuple[str, list[str], str]]:
    """List the sections, most pressing first, since the last are left out when room runs out."""
    notes = [_finding(each, "Note") for each in reviewed.findings if each.level == "note"]
    problems = [_finding(f, f.level.title()) for f in reviewed.findings if f.level != "note"]
    if isinstance(reviewed, Linted):
        yield "", problems, ""
        return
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
    source = f"Memory {_code(inert(short_id(finding.memory)))}" if finding.memory else "The line"
    lines.append(f"> {source}{': ' if fact else ''}{fact}")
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
    """Return more backticks than the text has in a row, so that it cannot end its span or block."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def as_sarif(reviewed: Report) -> str:
    """Write a SARIF 2.1.0 log, for code scanning and editors."""
    driver = {"name": "lorebus", "version": VERSION, "rules": list(map(_rule, _RULES))}
    run = {"tool": {"driver": driver}, "results": list(_results(reviewed.findings))}
    text = json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
    # A fix holds its line exactly. Spelled so, it is the same JSON and no command for a CI log.
    return text.replace("##", r"#\u0023").replace("\x7f", r"\u007f")


def _rule(name: str) -> dict[str, object]:
    level, meaning, remedy = _RULES[name]
    return {
        "id": name,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": f"{meaning} {remedy}"},
        "help": {"text": remedy},
        "defaultConfiguration": {"level": level},
    }


def _results(findings: Sequence[Finding]) -> Iterator[dict[str, object]]:
    """Fingerprint each by its rule, memory and file, which outlast an edit that moves its line."""
    times = Counter[str]()
    for each in findings:
        # A sync rule's message has the values, which the next push may change.
        said = "" if each.rule == "sync-omission" else each.message
        key = derived_id(each.rule, each.memory, each.path, said)
        times[key] += 1
        yield _result(each) | {"partialFingerprints": {_FINGERPRINT: f"{key}:{times[key]}"}}


def _result(finding: Finding) -> dict[str, object]:
    """Put an omission on the line that did change: GitHub shows no alert outside the diff."""
    own = {"physicalLocation": {"artifactLocation": _artifact(finding), "region": _line(finding)}}
    text = "\n".join(_explanation(finding)).translate(_IN_MESSAGE)
    result: dict[str, object] = {
        "ruleId": finding.rule,
        "ruleIndex": list(_RULES).index(finding.rule),
        "level": finding.level,
        "message": {"text": text},
        "locations": [own],
        "fixes": _fixes(finding),
        "properties": {"memory": finding.memory},
    }
    cause = finding.cause
    if cause is None or (cause.path, cause.start) == (finding.path, finding.line):
        return result
    changed = replace(finding, path=cause.path, line=cause.start or 1)
    location = {"artifactLocation": _artifact(changed), "region": _line(changed)}
    return result | {
        "message": {"text": f"[{place(finding).translate(_IN_MESSAGE)}](1): {text}"},
        "locations": [{"physicalLocation": location}],
        "relatedLocations": [own | {"id": 1, "message": {"text": "The place left behind."}}],
    }


def _fixes(finding: Finding) -> list[dict[str, object]]:
    """Offer a fix, unless its line holds a secret: the log is uploaded, and a mask is no fix."""
    line = finding.suggestion
    if line is None or mask_secrets(line) != line:
        return []
    replacement = {"deletedRegion": _line(finding), "insertedContent": {"text": line}}
    change = {"artifactLocation": _artifact(finding), "replacements": [replacement]}
    says = "Use the new name." if finding.rule == "dead-reference" else "Change this place too."
    return [{"description": {"text": says}, "artifactChanges": [change]}]


def _artifact(finding: Finding) -> dict[str, str]:
    return {"uri": quote(os.fsencode(finding.path)), "uriBaseId": "%SRCROOT%"}


def _line(finding: Finding) -> dict[str, int]:
    """Name a whole line short of its ending, as a region without columns does. A fix keeps CRLF."""
    return {"startLine": max(finding.line, 1)}


def as_annotations(reviewed: Report) -> str:
    """Write GitHub's workflow commands, which it shows beside the lines."""
    return "\n".join(_lines(reviewed))


def _lines(reviewed: Report) -> Iterator[str]:
    yield from map(_annotation, reviewed.findings)
    if isinstance(reviewed, Linted) and reviewed.notice:
        yield _command("warning", sentence(reviewed.notice), title="lorebus lint")
    for draft in reviewed.proposals if isinstance(reviewed, Reviewed) else ():
        text = f"{sentence(draft.fact)}\nStore it with `{LEARN_COMMAND}`."
        yield _command("notice", text, title="lorebus proposes a rule")
    yield summary(reviewed)


def _annotation(finding: Finding) -> str:
    # The log shows the text alone, and a forgotten file is not among those that the diff shows.
    text = f"{place(finding)}: " + "\n".join(_explanation(finding))
    where = {"file": inert(finding.path), "line": str(finding.line)}
    return _command(_COMMANDS[finding.level], text, **where, title=f"lorebus {finding.rule}")


def _command(name: str, text: str, **properties: str) -> str:
    listed = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{name} {listed}::{text.translate(_IN_DATA)}"


def inert(text: str) -> str:
    """Make text one bounded line, with no secret in it and nothing that a terminal or CI obeys."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], mask_secrets(text))
    # CI runners obey `##[command]` and `##vso[command]` anywhere in a line of output.
    text = re.sub(r"(##(?:vso)?)\[", r"\1 [", text, flags=re.IGNORECASE)
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[: MAX_TEXT_CHARS - 1]}…"


def sentence(text: str) -> str:
    """Make prose inert, with its spacing collapsed."""
    return inert(" ".join(text.split()))


def place(finding: Finding) -> str:
    return f"{inert(finding.path)}:{finding.line}"


def unsaid_fact(finding: Finding) -> str:
    """The memory's fact, unless the message has it already."""
    return "" if finding.fact in finding.message else sentence(finding.fact)


def _explanation(finding: Finding) -> list[str]:
    """List a finding's lines, for a format that has one field for it all."""
    lines = [sentence(finding.message)]
    if finding.suggestion is not None:
        lines.append(f"Suggested line: {inert(finding.suggestion)}")
    fact = unsaid_fact(finding)
    source = f"Memory {inert(short_id(finding.memory))}" if finding.memory else "The line"
    return [*lines, f"{source}{': ' if fact else ''}{fact}"]


def summary(reviewed: Report) -> str:
    if isinstance(reviewed, Linted):
        return _lint_summary(reviewed)
    if not (reviewed.files or reviewed.findings):
        return "There are no changes to review."
    levels = Counter(each.level for each in reviewed.findings)
    tally = ", ".join(count(number, level) for level, number in levels.items()) or "no findings"
    fixed = f" Fixed {count(len(reviewed.fixed), 'line')}." if reviewed.fixed else ""
    files = count(reviewed.files, "changed file")
    return f"Reviewed {files} against {reviewed.base[:10]}: {tally}.{fixed}"


def _lint_summary(linted: Linted) -> str:
    if not linted.files:
        return "There are no instruction files here, such as AGENTS.md or CLAUDE.md."
    checked = f"{count(linted.names, 'name')} in {count(len(linted.files), 'instruction file')}"
    found = count(len(linted.findings), "dead reference") if linted.findings else "no findings"
    return sentence(f"Checked {checked}: {found}. {linted.notice or ''}")
