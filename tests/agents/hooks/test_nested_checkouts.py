"""A session keeps its repository when it enters a submodule or a nested clone."""

import pytest

from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT, Repo


@pytest.fixture(params=["submodule", "clone", "enabled clone"])
def nested(request, repo, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    repo.enable().lore.remember(FACT, citations=CITE)
    inner = Repo.create(repo.root / "vendor/lib", repo.home)
    inner.commit({"lib.py": "SIZE = 1\n"})
    if request.param == "submodule":
        repo.git("submodule", "add", "./vendor/lib", "vendor/lib")
        repo.git("submodule", "absorbgitdirs")
    return inner.enable() if request.param == "enabled clone" else inner


def test_an_edit_of_the_parent_is_seen_from_inside_but_not_by_a_session_begun_there(repo, nested):
    agent = Agent(repo)
    agent.start()
    agent.repo = nested
    assert FACT not in Agent(nested).start()
    assert FACT in Agent(nested).hook("prompt", env={"CLAUDE_PROJECT_DIR": str(repo.root)})
    repo.edit("src/cart.py", "= 50", "= 80")
    told = agent.tool("Bash", {"command": "sed -i s/50/80/ ../../src/cart.py"})
    assert (FACT in told, "+ MAX_ITEMS = 80" in told) == (True, True)
