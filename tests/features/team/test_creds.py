"""An existing NATS in operator mode, where a user is a signed token and a key."""

import json
import os
from base64 import urlsafe_b64encode

import nkeys
import pytest

from lorebus import Login, Refused
from tests.support import javascript
from tests.support.repos import CITE, FACT

UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)


def new_key(prefix):
    return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), prefix)))


def token(issuer, subject, **claims):
    def packed(data):
        return urlsafe_b64encode(data).rstrip(b"=")

    keys = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = {"typ": "JWT", "alg": "ed25519-nkey"}, keys | {"nats": claims | {"version": 2}}
    signed = b".".join(packed(json.dumps(each).encode()) for each in parts)
    return (signed + b"." + packed(issuer.sign(signed))).decode()


def creds_of(account):
    user = new_key(nkeys.PREFIX_BYTE_USER)
    blocks = {
        "NATS USER JWT": token(account, user, type="user", **UNLIMITED),
        "USER NKEY SEED": user.seed.decode(),
    }
    return "\n".join(f"-----BEGIN {n}-----\n{t}\n------END {n}------\n" for n, t in blocks.items())


@pytest.fixture
def account():
    return new_key(nkeys.PREFIX_BYTE_ACCOUNT)


@pytest.fixture
def server(make_server, account):
    operator, system = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    limits = UNLIMITED | dict.fromkeys(("conn", "disk_storage", "mem_storage"), -1)
    accounts = {
        account.public_key.decode(): token(operator, account, type="account", limits=limits),
        system.public_key.decode(): token(operator, system, type="account"),
    }
    return make_server(
        f'operator: "{token(operator, operator, type="operator")}"\n'
        f"system_account: {system.public_key.decode()}\n"
        f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}"
    )


def test_a_creds_file_joins_and_a_strangers_does_not(repo, server, account, tmp_path):
    path = tmp_path / "user.creds"
    path.write_text(creds_of(new_key(nkeys.PREFIX_BYTE_ACCOUNT)))
    with pytest.raises(Refused, match="refused the login"):
        repo.lore.join_team(server.url, Login(creds=path))

    path.write_text(creds_of(account), encoding="utf-8-sig", newline="\r\n")
    repo.lore.join_team(server.url, Login(creds=path, principal="ci"))
    path.unlink()
    try:
        assert not repo.lore.remember(FACT, citations=CITE).queued
        assert [(each.fact, each.author) for each in repo.lore.list()] == [(FACT, "ci")]
        published = javascript.run(repo, "publish.js", "From Node.")
        assert published.returncode == 0, published.stderr
        assert json.loads(published.stdout)["position"] == 2
    finally:
        repo.lore.leave_team()
