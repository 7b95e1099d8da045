"""Each worker shares one real node, and each test has a repository of its own on it."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from lorebus.base.home import Home
from lorebus.base.settings import DEFAULT_JUDGE, DEFAULT_MODEL
from lorebus.node_api import launch
from lorebus.node_api.launch import NODE_PROGRAM, stop_node
from lorebus_services.cli.person import AGENT_VARIABLES, UNLESS_AT_A_TERMINAL
from lorebus_services.node.nats_program import fetch_nats_server
from lorebus_services.search.models.files import embedding_files, entailment_folder
from tests.support.nats_server import running_nats
from tests.support.preloaded import preloaded
from tests.support.repos import CART, Repo
from tests.support.teams import Members, PlainServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")

MAX_WORKERS = 8


def pytest_xdist_auto_num_workers(config):
    """Use twice the cores where tests wait for servers and disks. Each worker has its own node."""
    return min(os.cpu_count() * (1 if config.option.markexpr else 2), MAX_WORKERS)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from searching the modules and the tests, which all stay."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """`make test-unit` leaves out whatever gets a nats-server or a model through a fixture."""
    for item in items:
        if not {"nats_program", "nats_url"}.isdisjoint(item.fixturenames):
            item.add_marker("server")
        if not {"model_files", "judge_files"}.isdisjoint(item.fixturenames):
            item.add_marker("model")


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ:
            if name.startswith(
                ("GIT_", "LOREBUS_LLM_", "LOREBUS_TEAM", "LOREBUS_HTTP")
            ) or name in (
                "FORCE_COLOR",
                "NO_COLOR",
                "LOREBUS_AGENT",
                "LOREBUS_JUDGE",
                "LOREBUS_MODEL",
                *AGENT_VARIABLES,
                UNLESS_AT_A_TERMINAL,
            ):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        # On a busy machine a hook would give up, as it should. Tests of that set their own limit.
        patch.setenv("LOREBUS_HOOK_SECONDS", "60")
        patch.setenv("LOREBUS_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture(scope="session")
def _preloaded_nodes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "NODE_PROGRAM", preloaded(*NODE_PROGRAM))
        yield


@pytest.fixture
def cold_starts(nats_program, monkeypatch):
    """Start each node and command in a new interpreter, as a user does."""
    monkeypatch.setattr(launch, "NODE_PROGRAM", NODE_PROGRAM)
    monkeypatch.setattr(Repo, "is_preloaded", False)


@pytest.fixture(scope="session")
def nats_program(_preloaded_nodes):
    return fetch_nats_server(print)


@pytest.fixture(scope="session")
def nats_url(tmp_path_factory):
    with running_nats(tmp_path_factory.mktemp("nats")) as url:
        yield url


@pytest.fixture(scope="session")
def model_files():
    return embedding_files(DEFAULT_MODEL, lambda *_: None)


@pytest.fixture(scope="session")
def judge_files():
    return entailment_folder(DEFAULT_JUDGE, lambda *_: None)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory, nats_program, model_files, judge_files):
    home = Home(tmp_path_factory.mktemp("home"))
    yield home
    stop_node(home)


@pytest.fixture
def own_home(tmp_path, nats_program):
    home = Home(tmp_path / "home")
    home.root.mkdir()
    home.config.write_text('model = "off"')
    yield home
    stop_node(home)


def _shop(folder, home):
    repo = Repo.create(folder / "shop", home)
    repo.commit({"src/cart.py": CART, "README.md": "# Shop\n\nSells things.\n"})
    yield repo
    repo.close()


@pytest.fixture
def repo(tmp_path, shared_home):
    yield from _shop(tmp_path, shared_home)


@pytest.fixture
def lone_repo(tmp_path, own_home):
    """For tests that stop, damage or count processes. Its node has no model."""
    yield from _shop(tmp_path, own_home)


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
