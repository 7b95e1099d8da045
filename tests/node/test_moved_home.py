"""A home that is moved under its running node."""

import pytest

from lorebus.base.home import Home
from lorebus.node_api.launch import stop_node
from tests.support.repos import FACT, Repo


@pytest.mark.parametrize("name", ["moved", "moved" * 20], ids=["own socket", "socket in /tmp"])
def test_the_next_command_works_in_the_new_place(lone_repo, tmp_path_factory, name):
    old, new = Home(tmp_path_factory.mktemp("h")), Home(tmp_path_factory.mktemp("h") / name)
    try:
        Repo(lone_repo.root, old).run("remember", FACT)
        old.root.rename(new.root)
        moved = Repo(lone_repo.root, new)
        moved.run("remember", "Prices are stored in cents.")
        assert len(moved.ask("list")["memories"]) == 2
        assert not old.root.exists()
    finally:
        stop_node(new), stop_node(old)
