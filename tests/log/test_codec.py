import json
from pathlib import Path
from typing import get_args

import pytest

from lorebus import Refused
from lorebus.domain.events import Event, type_of
from lorebus.log.codec import Message, SetAside, Unknown, decode, encode, log_entry
from lorebus.log.subjects import as_principal, event_subject, repo_key
from tests.support.events import REPO, created, day

SAMPLES = Path(__file__).with_name("released_events.jsonl").read_text().splitlines()
GOOD = json.loads(encode(created()).data)


def message(data, subject=None):
    if not isinstance(data, bytes):
        subject = subject or event_subject(REPO, "dev", data.get("type"))
        data = json.dumps(data).encode()
    return Message(1, 0, subject or event_subject(REPO, "dev", "memory-created"), data)


def test_there_is_a_saved_sample_of_each_event():
    tags = {each.__struct_config__.tag for each in get_args(Event)}
    assert {json.loads(line)["type"] for line in SAMPLES} == tags


@pytest.mark.parametrize("line", SAMPLES, ids=lambda line: json.loads(line)["type"])
def test_a_released_event_decodes_and_loses_no_field(line):
    saved = json.loads(line)
    event = decode(message(saved), REPO)
    assert type_of(event) == saved["type"]
    assert json.loads(encode(event).data).items() >= saved.items()


def test_unknown_fields_are_ignored_and_passed_on():
    assert decode(message(GOOD | {"team": "web"}), REPO) == created()
    assert log_entry(message(GOOD | {"team": "web"}), REPO).as_json()["team"] == "web"


@pytest.mark.parametrize("later", [{"type": "memory-praised"}, {"schema": 2, "fact": [1]}])
def test_an_event_of_a_later_version_is_kept(later):
    assert isinstance(decode(message(GOOD | later), REPO), Unknown)


@pytest.mark.parametrize(
    "bad",
    [
        b'{"fact":"cut',
        b"",
        b"[]",
        b"\xff\xfe",
        b'{"x":' + b"[" * 100_000,
        GOOD | {"fact": None},
        GOOD | {"fact": " "},
        GOOD | {"id": "a\n"},
        GOOD | {"at": "2027-01-01T00:00:00"},
        GOOD | {"at": "0001-01-01T00:00:00+05:00"},
        GOOD | {"commit": "--output=x"},
        GOOD | {"repo": "example.com/acme/other"},
    ],
    ids=lambda bad: str(bad)[-40:],
)
def test_a_message_that_is_no_event_is_set_aside(bad):
    assert isinstance(decode(message(bad), REPO), SetAside)


@pytest.mark.parametrize(
    "subject",
    [
        event_subject(REPO, "dev", "memory-forgotten"),
        event_subject("other", "dev", "memory-created"),
        event_subject(REPO, "dev.extra", "memory-created"),
    ],
)
def test_an_event_that_disagrees_with_its_subject_is_set_aside(subject):
    assert isinstance(decode(message(GOOD, subject), REPO), SetAside)


def test_times_are_read_as_utc():
    event = decode(message(GOOD | {"at": "2026-12-31T17:00:00-07:00"}), REPO)
    assert event.at.isoformat() == day(0).isoformat()


def test_what_would_not_decode_is_never_sent():
    with pytest.raises(Refused, match="fact"):
        encode(created(fact=""))


def test_names_never_reach_a_subject_as_they_are():
    assert as_principal("DOMAIN\\Pat Doe.*>") == "domain-pat-doe"
    assert len({repo_key(name) for name in ("a.b", "a-b", "a_b", "a/b")}) == 4
    assert repo_key(REPO) == "e0c0b1057918bbce647e"
