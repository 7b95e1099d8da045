"""What comes from other machines: events, backups, invitations and addresses."""

import base64
import json
import zlib
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from fuzz.target import Target, as_bytes, fixture, tokens
from lorebus.domain.ledger import Ledger
from lorebus.features.team.invitation import PREFIX, Invitation, Login, read_access
from lorebus.log.backup_file import header_of, rows_of
from lorebus.log.codec import Message, SetAside, Unknown, read_event

_RECORDED_NS = 1_800_000_000 * 10**9


def events(text: str) -> None:
    """Anyone can publish anything, and the fold may not even refuse it."""
    ledger = Ledger()
    for position, line in enumerate(as_bytes(text).split(b"\n"), 1):
        event = read_event(line)
        if not isinstance(event, Unknown | SetAside):
            ledger.apply(event, Message(position, _RECORDED_NS, "a.b.ana.c", line).receipt)
    msgspec.json.encode(list(ledger.memories.values()))


def backups(text: str) -> None:
    with NamedTemporaryFile(buffering=0) as file:
        file.write(as_bytes(text))
        header_of(Path(file.name))
        list(rows_of(Path(file.name)))


def addresses(text: str) -> None:
    # Any other text may be taken for the name of a file, which would then be read.
    if "://" in text or PREFIX in text:
        target = read_access(text, Login(), "example.com/acme/shop")
        assert not any("@" in url for url in target.urls), "a login is in an address"
        msgspec.json.encode(target.urls)
        target.files(Path("/nowhere"))


def invitations(text: str) -> None:
    """Damage to the packed word stops at its checksum, so this packs what is damaged already."""
    addresses(PREFIX + base64.urlsafe_b64encode(zlib.compress(as_bytes(text))).decode())


_INVITATION = Invitation(urls=("tls://bus.example.com:4222",), user="ana", password="p")
_JSON = tokens('{ } [ ] , : {"a": null 1e999 \\ud800 \\u0000')
_URL = tokens("nats:// tls:// : @ , [ ] [::1] % %ff %40 ? # xn-- :0 :99999 ℀", PREFIX)

TARGETS = {
    "events": Target(events, [fixture("log/released_events.jsonl")], _JSON),
    "backups": Target(backups, [fixture("contract/formats/0.1.0/backup.jsonl")], _JSON),
    "addresses": Target(
        addresses,
        ["nats://ana:p%40@bus.example.com:4222,tls://[::1]", "tls://t@a/", _INVITATION.as_text()],
        _URL,
    ),
    "invitations": Target(
        invitations, [json.dumps(msgspec.to_builtins(_INVITATION))], [*_JSON, *_URL]
    ),
}
