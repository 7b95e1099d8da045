"""These wait for elections and restarts, so `make test-cluster` runs them, not `make test`."""

import os

import pytest

from tests.support.clusters import plain_cluster

collect_ignore_glob = [] if os.environ.get("LOREBUS_TEST_CLUSTER") else ["test_*.py"]


@pytest.fixture
def plain_servers(tmp_path, nats_program):
    servers = plain_cluster(nats_program, tmp_path)
    try:
        yield {name: server.start() for name, server in servers.items()}
    finally:
        for server in servers.values():
            server.stop()
