import json
import subprocess

from jsonschema import Draft202012Validator

from lorebus.log.codec import SetAside, read_event
from scripts.event_schema import PUBLISHED, schema_text
from tests.support import javascript
from tests.support.paths import ROOT

SAMPLES = (ROOT / "tests" / "log" / "released_events.jsonl").read_text().splitlines()
LEAST = {
    "type": "memory-created",
    "id": "a",
    "at": "2027-01-01T00:00:00Z",
    "repo": "r",
    "fact": "F",
}
ALLOWED = [
    *map(json.loads, SAMPLES),
    LEAST,
    LEAST | {"team": "web", "citations": ["a.py:1", {"path": "a.py", "column": 2}]},
    LEAST | {"type": "memory-praised", "fact": 1},
    LEAST | {"schema": 2, "fact": [1]},
]
REFUSED = [
    [],
    {name: value for name, value in LEAST.items() if name != "fact"},
    LEAST | {"fact": " "},
    LEAST | {"id": "a\n"},
    LEAST | {"commit": "main"},
    LEAST | {"kind": "vague"},
    LEAST | {"citations": [{"path": "a.py", "start": 0}]},
    LEAST | {"type": "memory-forgotten"},
    LEAST | {"type": "memory-praised", "id": "two words"},
]
EXPECTED = [True] * len(ALLOWED) + [False] * len(REFUSED)


def test_the_published_schema_is_that_of_the_structs():
    assert PUBLISHED.read_text(encoding="utf-8") == schema_text(), "Run `make schema`."


def test_its_patterns_need_no_lookaround():
    assert "(?" not in schema_text()


def test_it_allows_what_the_log_allows():
    schema = json.loads(schema_text())
    Draft202012Validator.check_schema(schema)
    events = [*ALLOWED, *REFUSED]
    assert list(map(Draft202012Validator(schema).is_valid, events)) == EXPECTED
    decoded = (read_event(json.dumps(each).encode()) for each in events)
    assert [not isinstance(each, SetAside) for each in decoded] == EXPECTED


def test_a_strict_javascript_validator_agrees():
    no_zone = LEAST | {"at": "2027-01-01T00:00:00"}
    lines = "\n".join(map(json.dumps, [*ALLOWED, *REFUSED, no_zone]))
    verdicts = subprocess.check_output(javascript.command("validate.js"), input=lines, text=True)
    assert [each == "valid" for each in verdicts.splitlines()] == [*EXPECTED, False]
