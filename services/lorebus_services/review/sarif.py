"""A review as a SARIF 2.1.0 log, for code scanning and editors."""

import json
import os
from urllib.parse import quote

from lorebus.evidence.secrets import mask_secrets
from lorebus.results import Finding, Reviewed
from lorebus.version import VERSION
from lorebus_services.review.wording import explanation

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
}

# In a message, braces make a placeholder and brackets a link (sections 3.11.5 and 3.11.6).
_IN_MESSAGE = str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]", "\\": r"\\"})


def as_sarif(reviewed: Reviewed) -> str:
    driver = {"name": "lorebus", "version": VERSION, "rules": list(map(_rule, _RULES))}
    run = {"tool": {"driver": driver}, "results": list(map(_result, reviewed.findings))}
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


def _result(finding: Finding) -> dict[str, object]:
    location = {"artifactLocation": _artifact(finding), "region": _line(finding)}
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(_RULES).index(finding.rule),
        "level": finding.level,
        "message": {"text": "\n".join(explanation(finding)).translate(_IN_MESSAGE)},
        "locations": [{"physicalLocation": location}],
        "fixes": _fixes(finding),
        "properties": {"memory": finding.memory},
    }


def _fixes(finding: Finding) -> list[dict[str, object]]:
    """The log gets uploaded, so a line with a secret gets no fix; masked, it would be wrong."""
    line = finding.suggestion
    if line is None or mask_secrets(line) != line:
        return []
    replacement = {"deletedRegion": _line(finding), "insertedContent": {"text": line}}
    change = {"artifactLocation": _artifact(finding), "replacements": [replacement]}
    return [{"description": {"text": "Change this place too."}, "artifactChanges": [change]}]


def _artifact(finding: Finding) -> dict[str, str]:
    return {"uri": quote(os.fsencode(finding.path)), "uriBaseId": "%SRCROOT%"}


def _line(finding: Finding) -> dict[str, int]:
    """Without columns, a region is the whole line short of its ending, so a fix keeps CRLF."""
    return {"startLine": max(finding.line, 1)}
