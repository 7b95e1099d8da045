"""What a confirmation or a correction carries over, and what it refuses."""

import pytest

from lorebus.errors import Refused

FILES = {
    "limits.py": "import os\n\nMAX_UPLOAD_MB = 25\n",
    "old.md": "# Uploads\n\nAn upload may have 25 MB at most.\n",
    "queue.py": 'QUEUE = "RabbitMQ"\n',
}
FACT = "An upload may have 25 MB at most."


def cited(repo):
    return sorted(each.path for each in repo.lore.check()[0].citations)


@pytest.mark.parametrize("verb", ["confirm", "correct"])
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_new_citation_replaces_the_failed_one_and_the_intact_one_stays(repo, verb, is_deleted):
    repo.commit(FILES)
    memory_id = repo.lore.remember(FACT, citations=["limits.py:3", "old.md:3"]).id
    repo.commit({"old.md": "# Uploads\n\nAn upload may have some limit.\n"})
    if is_deleted:
        repo.git("rm", "old.md")
    repo.commit({"new.md": "Limits\n\nKeep each upload under 25 MB.\n"})
    words = [f"{FACT} Mind that."] * (verb == "correct")
    getattr(repo.lore, verb)(memory_id, *words, citations="new.md:3")
    assert (repo.verdicts(), cited(repo)) == (["valid"], ["limits.py", "new.md"])
    repo.edit("limits.py", "25", "50")
    assert repo.verdicts() == ["stale"]


def test_where_all_citations_hold_the_writer_is_told_which_are_let_go(repo):
    repo.commit(FILES)
    memory_id = repo.lore.remember(FACT, citations=["limits.py:3", "old.md:3"]).id
    revised = repo.lore.confirm(memory_id, citations="old.md:3")
    assert (revised.warning, cited(repo)) == ("It no longer cites limits.py:3.", ["old.md"])


def test_a_deleted_function_cannot_be_confirmed_into_the_next_one(repo):
    gross = "def gross(order):\n    return sum(order.lines) * TAX\n\n\n"
    net = "def net(order):\n    return sum(order.lines)\n"
    repo.commit({"tax.py": f"TAX = 1.2\n\n\n{gross}{net}"})
    memory_id = repo.lore.remember("`gross` adds the tax.", citations="tax.py:4-5").id
    repo.commit({"tax.py": f"TAX = 1.2\n\n\n{net}"})
    assert repo.lore.check()[0].citations[0].status == "missing"
    with pytest.raises(Refused, match="--cite"):
        repo.lore.confirm(memory_id)


def test_a_reason_and_a_subject_for_the_old_fact_are_dropped_aloud(repo):
    reason = "RabbitMQ was chosen for its routing"
    stored = repo.lore.remember("The queue is RabbitMQ.", reason=reason, subject="rabbitmq")
    warning = repo.lore.correct(stored.id, "The queue is Kafka.").warning
    assert [(each.reason, each.subject) for each in repo.lore.list()] == [("", "")]
    assert reason in warning
    assert "subject was dropped" in warning


def test_a_link_that_leads_out_is_refused_however_it_is_cited(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (target := tmp_path / "outside" / "notes.txt").write_text("Not ours.\n")
    repo.commit(FILES)
    for name in ("link", "link.txt", ".linked", "src/deep"):
        (repo.root / name).symlink_to(target)
    (repo.root / "shared").symlink_to(target.parent)
    (repo.root / "dangling").symlink_to(tmp_path / "nothing")
    for citations in (
        *("link", "link:1", "./link", "`link`", "link#L1", "link.txt", ".linked", "src/deep"),
        *("shared", "shared/", "shared/notes.txt", "shared/notes.txt:1", "dangling"),
        *(f"{repo.root}/link", "limits.py:3, link", ["limits.py:3", "shared"]),
    ):
        with pytest.raises(Refused, match="outside the repository"):
            repo.lore.remember(FACT, citations=citations)
    assert repo.lore.list() == []
