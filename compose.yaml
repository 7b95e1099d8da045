# A team's bus, the operator's projector and a console. See docs/running-a-bus.md.
#
#   lorebus team init --compose --host bus.example.com    # with --nodes 3 for the cluster
#   docker compose --env-file lorebus-team/compose.env up -d
#
# Folders are mounted, never single files: `lorebus team` replaces a file when it changes it.
name: lorebus

x-confined: &confined
  user: "10001:10001"
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-patient: &patient
  interval: 10s
  timeout: 5s
  start_period: 2m

x-nats: &nats
  <<: *confined
  build: { context: ., target: nats }
  # It tests this server alone, so that one node of a cluster is healthy before the others start.
  healthcheck:
    <<: *patient
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]

x-from-team: &from-team
  type: bind
  read_only: true
  bind: { create_host_path: false }

services:
  nats-1:
    <<: *nats
    ports: ["${LOREBUS_INTERFACE:-127.0.0.1}:${LOREBUS_PORT_1:-4222}:4222"]
    volumes:
      - nats-1:/data
      - <<: *from-team
        source: ${LOREBUS_TEAM_DIR:-./lorebus-team}/nats-1/config
        target: /data/config

  nats-2:
    <<: *nats
    profiles: [cluster]
    ports: ["${LOREBUS_INTERFACE:-127.0.0.1}:${LOREBUS_PORT_2:-4223}:4222"]
    volumes:
      - nats-2:/data
      - <<: *from-team
        source: ${LOREBUS_TEAM_DIR:-./lorebus-team}/nats-2/config
        target: /data/config

  nats-3:
    <<: *nats
    profiles: [cluster]
    ports: ["${LOREBUS_INTERFACE:-127.0.0.1}:${LOREBUS_PORT_3:-4224}:4222"]
    volumes:
      - nats-3:/data
      - <<: *from-team
        source: ${LOREBUS_TEAM_DIR:-./lorebus-team}/nats-3/config
        target: /data/config

  # Its /metrics are at projector:9464 on this network.
  projector:
    <<: *confined
    build: { context: ., target: lorebus }
    depends_on:
      nats-1: { condition: service_healthy }
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
    tmpfs: [/tmp]
    volumes:
      - projector:/data
      - <<: *from-team
        source: ${LOREBUS_TEAM_DIR:-./lorebus-team}/projector
        target: /team/projector

  # It asks the projector's node, through the socket in their volume. See docs/console.md.
  # Its token, unless you set one: docker compose exec console cat /tmp/token
  console:
    <<: *confined
    build: { context: ., target: lorebus }
    command: [console, --attach, --host, 0.0.0.0, --port, "7411", --token-file, /tmp/token]
    environment:
      LOREBUS_CONSOLE_READ_ONLY: ${LOREBUS_CONSOLE_READ_ONLY:-true}
      LOREBUS_CONSOLE_TOKEN: ${LOREBUS_CONSOLE_TOKEN:-}
      LOREBUS_CONSOLE_HOSTS: ${LOREBUS_CONSOLE_HOSTS:-}
    depends_on:
      projector: { condition: service_healthy }
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7411/healthz')"]
    # It has no TLS, so it does not follow LOREBUS_INTERFACE.
    ports: ["${LOREBUS_CONSOLE_INTERFACE:-127.0.0.1}:${LOREBUS_CONSOLE_PORT:-7411}:7411"]
    tmpfs: [/tmp]
    volumes:
      - projector:/data:ro

volumes:
  nats-1:
  nats-2:
  nats-3:
  projector:
