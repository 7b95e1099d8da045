import pytest

from tests.support.teams import Members, PlainServer


@pytest.fixture
def members(tmp_path, nats_program):
    members = Members(tmp_path)
    yield members
    members.close()


@pytest.fixture
def make_server(tmp_path, nats_program):
    made = []

    def make(config=""):
        made.append(PlainServer(nats_program, tmp_path / f"server-{len(made)}", config))
        return made[-1].start()

    yield make
    for server in made:
        server.stop()


@pytest.fixture
def server(make_server):
    return make_server()
