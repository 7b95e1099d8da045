"""What is exported comes back whole, and a store is shared only with consent."""

from datetime import UTC, datetime

import msgspec
import pytest

from lorebus import Refused
from lorebus.memory.workspace import Workspace
from tests.support.repos import CITE, FACT


def export(lore, path, **options):
    if path.suffix:
        path.write_bytes(lore.export(**options))
    else:
        lore.export_markdown(path, **options)
    return path


def outcomes(lore, path):
    return [each.outcome for each in lore.import_files([path])]


def whole(lore):
    return [msgspec.structs.replace(each, expires_at=None, review=None) for each in lore.check()]


@pytest.mark.parametrize("name", ["all.jsonl", "pages"])
def test_an_export_comes_back_without_loss(repo, tmp_path, name):
    lore, when = repo.lore, datetime(2026, 1, 2, 3, tzinfo=UTC)
    said = {"subject": "no", "reason": "a: b\n---\nc", "tags": ["1.0"], "paths": ["*.{a,b}"]}
    lore.remember(FACT, citations=[CITE, 'User input: "see a.py:1"'], pin=True, **said)
    lore.remember("Prices are in EUR.", citations="src/cart.py:4")
    lore.remember("---\nid: 1\n---\n1. Tag it.\n\n  2. Push it.", kind="procedural", sync=True)
    lore.remember("The build broke.", kind="episodic", happened_at=when)
    path = export(lore, tmp_path / name)
    repo.edit("src/cart.py", '"EUR"', '"USD"')
    repo.edit("src/cart.py", "MAX_ITEMS", "import os\nMAX_ITEMS")
    assert outcomes(lore, path) == ["reinforced"] * 4
    fresh = repo.open(repo=f"{lore.repo}-fresh")
    assert outcomes(fresh, path) == ["created"] * 4
    assert whole(fresh) == whole(lore)
    assert [each.verdict for each in fresh.check()] == ["valid", "stale", "uncited", "uncited"]


def test_an_edit_is_a_correction_and_no_old_file_undoes_a_newer_one(repo, tmp_path):
    lore = repo.lore
    memory_id = lore.remember(FACT, citations=CITE).id
    old, edited = export(lore, tmp_path / "old.jsonl"), export(lore, tmp_path / "pages")
    page = edited / f"{memory_id}.md"
    page.write_bytes(page.read_text().replace(FACT, "Carts take 50 items.").encode("utf-16"))
    with pytest.raises(Refused, match="would overwrite"):
        export(lore, edited)
    assert [outcomes(lore, edited) for _ in range(2)] == [["corrected"], ["reinforced"]]
    lore.correct(memory_id, "MAX_ITEMS is 50.")
    assert outcomes(lore, edited) == outcomes(lore, old) == ["skipped"]
    assert (lore.get(memory_id).fact, lore.get(memory_id).revision) == ("MAX_ITEMS is 50.", 3)

    fresh = repo.open(repo=f"{lore.repo}-fresh")
    order = (old, export(lore, edited), old)
    assert [outcomes(fresh, each) for each in order] == [["created"], ["corrected"], ["skipped"]]
    page.write_text(page.read_text().replace("MAX_ITEMS is 50.", FACT))
    assert outcomes(lore, page) == ["corrected"]
    lore.forget(memory_id)
    assert outcomes(lore, old) == ["skipped"]
    assert list(export(lore, edited).iterdir()) == []


def test_the_users_memories_keep_their_scope(lone_repo, tmp_path):
    lore = lone_repo.lore
    memory_id = lore.remember("Be brief.", scope="user", citations="a.py:1").id
    page = export(lore, tmp_path / "pages", scope="user") / f"{memory_id}.md"
    page.write_text(page.read_text().replace(memory_id, "mine").replace("brief", "kind"))
    assert outcomes(lore, page) == ["created"]
    assert [(m.id, m.scope, m.notes) for m in lore.list()][1] == ("mine", "user", ("a.py:1",))


def test_a_store_asks_before_it_is_shared_and_loses_no_fact(repo, tmp_path, monkeypatch):
    store = tmp_path / "copilot.txt"
    store.write_text(f"**cart**\n- Fact: {FACT}\n- Citations: {CITE}, src/gone.py:2\n")
    monkeypatch.setattr(Workspace, "is_shared", True)
    with pytest.raises(Refused, match="your own"):
        outcomes(repo.lore, store)
    assert repo.lore.list(scope="repo") == []
    (result,) = repo.lore.import_files([store], share_personal=True)
    memory = repo.lore.get(result.id)
    assert (memory.verdict, memory.origin) == ("valid", "copilot")
    assert "src/gone.py:2" in result.warning and "src/gone.py:2" in memory.notes[0]
    repo.lore.forget(memory.id)
    assert [r.outcome for r in repo.lore.import_files([store], share_personal=True)] == ["skipped"]
