"""A cloud agent's task: a fresh shallow clone, with no bus, no model and no network."""

import pytest

from lorebus.domain.state import SHARED_FOLDER
from lorebus.node_api.launch import stop_node
from lorebus.node_api.questions.search import KEYWORD_ONLY
from tests.e2e.clients.clients import Claude, Codex, Copilot
from tests.e2e.clients.shop import CART_SIZE, LOGIN, TAX
from tests.e2e.clients.test_sharing import PROMPT, storing

CUSTOM = "Releases go out on Mondays."


@pytest.mark.parametrize("kind", [Claude, Codex, Copilot], ids=lambda kind: kind.name)
def test_a_fresh_clone_is_briefed_from_the_folder_and_leaves_a_file(desk, tmp_path, kind):
    desk.lorebus("init", "--yes", "--share", "--client", kind.name)
    for lesson in (CART_SIZE, LOGIN):
        desk.lorebus("remember", lesson.fact, "--cite", lesson.citation)
    desk.lorebus("remember", CUSTOM)
    desk.repo.commit(), desk.repo.commit({"README.md": "# Shop\n\nSells more things.\n"})
    stop_node(desk.repo.home)

    cloud = desk.in_the_cloud(tmp_path / "cloud")
    try:
        client = cloud.client(kind)
        first, *_ = cloud.session(client, PROMPT, client.read("src/tax.py"), *storing(client, TAX))
    finally:
        stop_node(cloud.repo.home)

    told = (CART_SIZE.fact, LOGIN.fact, CUSTOM, KEYWORD_ONLY)
    assert [first.count(each) for each in told] == [1] * len(told)
    assert cloud.repo.git("rev-parse", "--is-shallow-repository") == "true"
    (change,) = cloud.repo.git("status", "--short", "--untracked-files=all").splitlines()
    assert change.startswith(f"?? {SHARED_FOLDER}/")
    assert TAX.fact in (cloud.repo.root / change[3:]).read_text()
