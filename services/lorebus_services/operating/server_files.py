"""What one nats-server reads. Paths are relative to its folder, so that the folder can move."""

from lorebus_services.operating.layout import LOOPBACK, Layout, Server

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
