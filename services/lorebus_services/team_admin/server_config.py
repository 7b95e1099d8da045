"""The files that nats-server reads: the roster as accounts, and each server's own settings.

Only principals, keys and hashes go into the accounts: no user's text. Paths are relative to a
server's folder, so that the folder can move.
"""

import hashlib
import json
from typing import NamedTuple

from lorebus.features.team.invitation import login_of
from lorebus.log.subjects import all_subjects, event_subject, repo_key, stream_name
from lorebus_services.team_admin.layout import LOOPBACK, Layout, Server
from lorebus_services.team_admin.roster import OPERATOR, Right, Roster

MAX_CONSUMERS = 2_000
MAX_CONNECTIONS = 4_000
# Over all replicas. One repository then cannot fill the disk for the others.
MAX_STORED_GIGABYTES = 10

# NATS checks no rights on a reply subject, so any member can have an empty reply sent to its API.
# These calls need no more than that. Every call passes through the system account, which leads
# them nowhere, whoever makes them.
SWITCHED_OFF = ("STREAM.DELETE", "STREAM.PURGE", "STREAM.LEADER", "ACCOUNT", "SERVER", "META")

RELOADER = f"{OPERATOR}@system"

CONFIG = "config"
NATS_CONF, ACCOUNTS_CONF, SYNC_CONF = "nats.conf", "accounts.conf", "sync.conf"
# What members are shown, and what the other servers are.
CERTIFICATE, KEY = "server.pem", "server.key"
ROUTE_CERTIFICATE, ROUTE_KEY, ROUTE_AUTHORITY = "route.pem", "route.key", "route-ca.pem"
PID_FILE, LOG_FILE = "nats.pid", "nats.log"
ARGUMENTS = ("--config", f"{CONFIG}/{NATS_CONF}")

SYNC_SETTING = "sync_interval: always"
SYNC_TEXT = f"# Each event is on disk before it is acknowledged.\n{SYNC_SETTING}\n"

HEALTH_PORT = 8222
HANDSHAKE_SECONDS = 10
MAX_SUBSCRIPTIONS = 1_000
MAX_PULL_MESSAGES = 10_000


class Accounts(NamedTuple):
    text: str
    # A login that only this text has. Whichever server admits it has loaded all the rest.
    version_login: str


def accounts_of(roster: Roster, operator_hash: str, renewals: int) -> Accounts:
    repos = "".join(_account(roster, repo, operator_hash) for repo in sorted(roster.repos))
    digest = hashlib.sha256(f"{renewals}{repos}".encode()).hexdigest()
    version_login = f"{OPERATOR}@version-{digest[:16]}"
    reloader = _user(RELOADER, operator_hash, OPERATOR, ["$SYS.REQ.SERVER.*.RELOAD"])
    switched_off = "\n      ".join(f'"$JS.API.{each}.>": "off.>"' for each in SWITCHED_OFF)
    text = f"""\
# Written by `lorebus team`, which overwrites any edit.
system_account: SYSTEM
accounts {{
  SYSTEM {{
    mappings {{
      {switched_off}
    }}
    users: [
      {reloader}
    ]
  }}
  WITNESS {{
    users: [
      {_user(version_login, operator_hash, OPERATOR, ["nowhere"])}
    ]
  }}
{repos}}}
"""
    return Accounts(text, version_login)


def _account(roster: Roster, repo: str, operator_hash: str) -> str:
    everything = [all_subjects(repo), "$JS.API.>"]
    users = [_user(login_of(OPERATOR, repo), operator_hash, OPERATOR, everything)]
    for principal, right in sorted(roster.repos[repo].items()):
        if hashed := roster.members[principal].password_hash:
            allowed = _may_publish(principal, repo, right)
            users.append(_user(login_of(principal, repo), hashed, principal, allowed))
    limits = f"max_consumers: {MAX_CONSUMERS}, max_file: {MAX_STORED_GIGABYTES}GB"
    listed = "\n      ".join(users)
    return f"""\
  REPO_{repo_key(repo)} {{
    jetstream {{ max_streams: 1, {limits} }}
    limits {{ max_connections: {MAX_CONNECTIONS} }}
    users: [
      {listed}
    ]
  }}
"""


def _may_publish(principal: str, repo: str, right: Right) -> list[str]:
    stream = stream_name(repo)
    reading = [
        f"$JS.API.STREAM.INFO.{stream}",
        f"$JS.API.CONSUMER.CREATE.{stream}.>",
        f"$JS.API.CONSUMER.MSG.NEXT.{stream}.*",
    ]
    return [event_subject(repo, principal, "*"), *reading] if right == "write" else reading


def _user(login: str, hashed: str, principal: str, publish: list[str]) -> str:
    assert publish, "nats-server takes an empty list to allow everything"
    rights = f'publish: {json.dumps(publish)}, subscribe: ["_INBOX_{principal}.>"]'
    return f'{{ user: "{login}", password: "{hashed}", permissions: {{ {rights} }} }}'


def nats_conf(layout: Layout, server: Server) -> str:
    health = f'http: "{LOOPBACK}:{HEALTH_PORT}"\n' if layout.in_containers else ""
    return f"""\
# In the folder above this one, run: nats-server {" ".join(ARGUMENTS)}
# You may edit this file. lorebus does not write it again.
server_name: "{server.name}"
listen: "{layout.listens_at(server)}"
{health}pid_file: "{PID_FILE}"
max_subscriptions: {MAX_SUBSCRIPTIONS}
authorization {{ timeout: {HANDSHAKE_SECONDS} }}
tls {{
  cert_file: "{CONFIG}/{CERTIFICATE}"
  key_file: "{CONFIG}/{KEY}"
  timeout: {HANDSHAKE_SECONDS}
}}
jetstream {{
  store_dir: "."
  # No real size: it must exceed the sum of the repositories' own limits.
  max_file_store: 1000TB
  limits {{ max_request_batch: {MAX_PULL_MESSAGES} }}
  include "{SYNC_CONF}"
}}
{_cluster(layout, server) if layout.is_cluster else ""}include "{ACCOUNTS_CONF}"
"""


def _cluster(layout: Layout, server: Server) -> str:
    routes = ", ".join(f'"tls://{layout.route_to(each)}"' for each in layout.servers)
    return f"""\
cluster {{
  name: "lorebus"
  listen: "{layout.listens_for_routes_at(server)}"
  routes: [{routes}]
  no_advertise: true
  # Each end of a route checks the other's certificate, against the team's own authority.
  tls {{
    cert_file: "{CONFIG}/{ROUTE_CERTIFICATE}"
    key_file: "{CONFIG}/{ROUTE_KEY}"
    ca_file: "{CONFIG}/{ROUTE_AUTHORITY}"
    timeout: {HANDSHAKE_SECONDS}
  }}
}}
"""
