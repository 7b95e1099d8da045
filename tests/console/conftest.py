import pytest

from tests.console.serving import Served


@pytest.fixture
def serve():
    running = []

    def start(repo, **options):
        running.append(Served(repo, **options))
        return running[-1]

    yield start
    for each in running:
        each.stop()


@pytest.fixture
def console(serve, repo):
    return serve(repo)
