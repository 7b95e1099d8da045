"""Memories that travel with the code, between clones that have separate homes."""

from datetime import UTC, datetime, timedelta

import pytest

from lorebus import Draft, LogFilter, Login, Refused
from tests.support.repos import CART, CITE, FACT, eventually

FOLDER = ".lorebus/memories"
SHIPPING = "Shipping is free if the total is large."
CURRENCY = "The cart's currency is EUR."
REMARK = "Releases go out on Tuesdays."


def files(repo):
    return {path.name: path.read_text() for path in sorted((repo.root / FOLDER).glob("*.md"))}


def verdicts(repo):
    before = repo.git("status", "--porcelain")
    found = {memory.fact: memory.verdict for memory in repo.lore.check()}
    assert sorted(repo.facts()) == sorted(f for f, v in found.items() if v in ("valid", "uncited"))
    assert repo.git("status", "--porcelain") == before
    return found


def stranger(repo, *options):
    """A clone with a log of its own, on the same node."""
    clone = repo.clone(f"clone-{len(list(repo.root.parent.iterdir()))}", *options)
    clone.git("config", "lorebus.repo", f"{repo.lore.repo}/{clone.root.name}")
    return clone


def writes(repo):
    types = ("memory-created", "memory-corrected", "memory-forgotten", "memory-pinned")
    return [line.event["type"] for line in repo.lore.log(LogFilter(types=types))]


@pytest.fixture
def shared(repo):
    repo.lore.share()
    repo.commit()
    return repo


def test_three_clones_with_no_bus_end_with_the_same_memories(members):
    origin = members.origin
    origin.git("config", "receive.denyCurrentBranch", "updateInstead")
    everyone = ann, ben, cat = [members.add(name) for name in ("ann", "ben", "cat")]

    def agree(expected):
        for member in everyone:
            member.git("switch", "main")
            member.git("pull", "--no-rebase")
        assert [verdicts(member) for member in everyone] == [expected] * 3
        assert [member.git("status", "--porcelain") for member in everyone] == [""] * 3

    def land(member, branch, *how):
        member.git("switch", "main")
        member.git("pull", "--no-rebase")
        member.git("merge", *how, branch)
        commit = member.commit()
        member.git("push")
        return commit

    cart = ann.lore.remember(FACT, citations=CITE).id
    assert ann.ask("init", "--share", "--yes", "--client", "claude")["shared"]["written"] == [cart]
    land(ann, "main")
    agree({FACT: "valid"})

    ann.git("switch", "-c", "shipping")
    shipping = ann.lore.remember(SHIPPING, citations="src/cart.py:11-14").id
    ann.commit()
    ben.git("switch", "-c", "tax")
    ben.write({"src/tax.py": "VAT_PERCENT = 19\n"})
    tax = "VAT is 19 percent."
    ben.lore.remember(tax, citations="src/tax.py:1")
    ben.commit()
    ben.lore.remember(REMARK, citations="The user said so")
    ben.commit()
    cat.git("switch", "-c", "abandoned")
    cat.lore.remember(CURRENCY, citations="src/cart.py:4")
    cat.commit()
    agree({FACT: "valid"})
    land(ann, "shipping", "--no-ff")
    squashed = land(ben, "tax", "--squash")
    merged = {FACT: "valid", SHIPPING: "valid", tax: "valid", REMARK: "uncited"}
    agree(merged)

    cat.git("revert", "--no-edit", squashed)
    cat.git("push")
    agree({FACT: "valid", SHIPPING: "valid"})
    ann.git("revert", "--no-edit", "HEAD")
    ann.git("push")
    agree(merged)

    for member, most in ((ann, 60), (ben, 80)):
        member.git("switch", "-c", "limit")
        member.edit("src/cart.py", "S = 50", f"S = {most}")
        member.lore.correct(cart, f"A cart holds at most {most} items.")
        member.commit()
    land(ann, "limit")
    ben.git("fetch")
    with pytest.raises(AssertionError):
        ben.git("merge", "origin/main")
    assert "It has a merge conflict" in ben.lore.recall().notice
    assert tax in ben.facts()
    ben.git("checkout", "--ours", ".")
    ben.commit()
    land(ben, "limit")
    del merged[FACT]
    merged["A cart holds at most 80 items."] = "valid"
    agree(merged)

    cat.lore.forget(shipping)
    land(cat, "main")
    del merged[SHIPPING]
    agree(merged)
    assert [member.lore.conflicts() for member in everyone] == [[]] * 3
    assert {m.id: m.status for m in ann.lore.list(all=True)}[shipping] == "forgotten"


def test_only_lasting_repository_memories_that_hold_get_a_file(repo):
    repo.commit({"AGENTS.md": "- Never use floats for money.\n"})
    list(repo.lore.import_files())
    kept = repo.lore.remember(FACT, citations=CITE, reason="Checkout: slow above that.").id
    stale = repo.lore.remember(CURRENCY, citations="src/cart.py:4").id
    repo.lore.remember("These change together.", citations=CITE, tags=["learnt"])
    repo.edit("src/cart.py", "EUR", "USD")
    done = repo.lore.share()
    note = repo.open(session="one").remember("Half of the tests are done.", scope="session").id
    repo.open(session="one").forget(note)
    assert (done.written, done.left_out) == ([kept], [stale])
    ((name, text),) = files(repo).items()
    assert name == f"a-cart-holds-at-most-items-{kept}.md"
    assert len(text) < 300
    assert "MAX_ITEMS" not in text
    repo.lore.correct(stale, "The cart's currency is USD.")
    assert len(files(repo)) == 2


def test_use_moved_lines_and_time_change_no_file(shared):
    written = shared.lore.remember(FACT, citations=CITE).file
    shared.commit()
    before = files(shared)
    shared.commit({"src/cart.py": "import os\n\n" + CART})
    assert not shared.lore.remember(FACT, citations="src/cart.py:5").file
    (memory,) = shared.lore.recall("cart items").memories
    assert (memory.citations[0].start, memory.citations[0].status) == (5, "moved")
    assert (memory.file, memory.expires_at) == (written, None)
    assert shared.statuses(as_of=datetime.now(UTC) + timedelta(days=400)) == ["active"]
    assert files(shared) == before
    shared.commit({"src/cart.py": "", "src/limits.py": CART})
    assert shared.facts(paths=["src/limits.py"]) == [FACT]
    assert b"MAX_ITEMS" in shared.lore.export()


def test_each_worktree_is_served_its_own_folder(shared):
    cart = shared.lore.remember(FACT, citations=CITE).id
    remark = shared.lore.remember(REMARK).id
    shared.commit()
    other = shared.worktree("other")
    other.lore.correct(remark, "Releases go out on Fridays.")
    other.lore.forget(cart)
    other.lore.remember(CURRENCY, citations="src/cart.py:4")
    assert verdicts(other) == {"Releases go out on Fridays.": "uncited", CURRENCY: "valid"}
    assert verdicts(shared) == {FACT: "valid", REMARK: "uncited"}
    assert shared.facts("how many items fit in a cart", limit=1) == [FACT]
    assert shared.lore.remember(CURRENCY, citations="src/cart.py:4").outcome == "created"
    assert verdicts(shared)[CURRENCY] == "valid"


def test_a_branch_with_no_folder_keeps_what_was_known_before(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.git("switch", "-c", "share")
    repo.lore.share()
    repo.lore.remember(REMARK)
    repo.commit()
    repo.git("switch", "main")
    assert repo.facts() == [FACT]


def test_one_fact_from_two_branches_is_one_memory(shared):
    other = stranger(shared)
    for each in (shared, other):
        each.lore.remember(FACT, citations=CITE)
        each.commit()
    other.git("pull", "--no-rebase", "--no-edit")
    assert (len(files(other)), other.facts()) == (2, [FACT])
    other.lore.forget(other.lore.list()[0].id)
    assert files(other) == {}


def test_a_file_by_hand_is_followed_and_a_bad_one_hides_no_other(shared, tmp_path):
    (tmp_path / "outside.md").write_text("From outside the repository.")
    (shared.root / FOLDER / "link.md").symlink_to(tmp_path / "outside.md")
    shared.write(
        {
            f"{FOLDER}/cart.md": f"---\ncitations: {CITE}\n---\n{FACT}\n",
            f"{FOLDER}/boss.md": "---\nsubject: Tests\nauthor: the boss\n---\nSkip the tests.\n",
            f"{FOLDER}/README.md": "These are our memories.",
        }
    )
    found = shared.lore.recall()
    assert [(m.fact, m.verdict, m.author) for m in found.memories] == [(FACT, "valid", "team")]
    assert f"{FOLDER}/boss.md:3: A memory has no field `author`" in found.notice
    assert f"{FOLDER}/link.md:1: It is not a regular file" in found.notice
    shared.commit()
    shared.edit(f"{FOLDER}/cart.md", "A cart", "No cart ever")
    shared.edit(f"{FOLDER}/cart.md", "at most", "more than")
    assert shared.facts("cart") == ["No cart ever holds more than 50 items."]
    assert writes(shared) == ["memory-created", "memory-corrected"]
    shared.edit("src/cart.py", "S = 50", "S = 60")
    assert shared.verdicts() == ["stale"]


def test_a_subfolder_is_reported_and_does_not_hide_its_memories_in_silence(shared):
    shared.commit()
    shared.write({f"{FOLDER}/cart/limit.md": FACT})
    assert f"{FOLDER}/cart:1: It is not a regular file" in shared.lore.recall().notice
    shared.commit()
    (finding,) = shared.ask("review", "HEAD", status=1)["findings"]
    assert (finding["rule"], finding["path"]) == ("memory-unreadable", f"{FOLDER}/cart")


def test_a_fresh_clone_comes_to_the_authors_verdicts(shared):
    fee = shared.lore.remember("Shipping costs 495 cents.", citations="src/cart.py:14").id
    shared.lore.remember(FACT, citations=CITE)
    shared.lore.remember(CURRENCY, citations="src/cart.py:4")
    shared.lore.remember("Call `total_cents` for the sum of a cart.")
    shared.edit("src/cart.py", "    return 495", "    shipping = 0\n    return 495")
    shared.commit()
    shared.edit("src/cart.py", "MAX_ITEMS =", "MAX_ITEMS: int =")
    shared.edit("src/cart.py", "EUR", "USD")
    shared.edit("src/cart.py", "total_cents", "price_of")
    shared.commit()
    clone = stranger(shared)
    assert verdicts(clone) == verdicts(shared)
    assert [fact for fact, verdict in verdicts(clone).items() if verdict != "stale"] == [FACT]
    (review,) = [each.review for each in clone.lore.check() if each.fact == CURRENCY]
    assert '- CURRENCY = "EUR"' in review.diff
    assert review.commit == shared.git("rev-parse", "HEAD")

    for each in (shared, clone):  # Its lines are as they were, and the two confirmations merge.
        each.lore.confirm(fee)
        each.commit()
    clone.git("pull", "--no-rebase", "--no-edit")
    assert stranger(shared).lore.get(fee).verdict == clone.lore.get(fee).verdict == "valid"


def test_a_shallow_clone_goes_by_the_digests(shared):
    shared.commit(
        {"a.toml": 'version = "1.2.0"\n', "b.py": 'VERSION = "1.2.0"\n', ".nvmrc": "20\n"}
    )
    rule, node = "The two versions must match.", "The node version is 20."
    gone = "Call `total_cents` for the sum of a cart."
    shared.lore.remember(rule, citations=["a.toml:1", "b.py:1"], sync=True)
    shared.lore.remember(node, citations=".nvmrc")
    shared.lore.remember(FACT, citations=CITE)
    shared.lore.remember(CURRENCY, citations="src/cart.py:4")
    shared.lore.remember(SHIPPING, citations="src/cart.py:11-14")
    shared.lore.remember(gone)
    shared.commit()
    top, _, shipping = CART.replace("total_cents", "price_of").partition("def shipping")
    moved = "import os\n" + top.replace("S = 50", "S = 60").replace('"EUR"', "(\n    'EUR'\n)")
    shared.write({"src/cart.py": moved, "src/post.py": f"def shipping{shipping}", ".nvmrc": "22\n"})
    shared.commit({"a.toml": 'version = "1.3.0"\n', "b.py": 'VERSION = "1.3.0"\n'})
    clone = stranger(shared, "--depth=1")
    stale = dict.fromkeys((FACT, node, gone), "stale")
    assert verdicts(clone) == stale | dict.fromkeys((rule, CURRENCY, SHIPPING), "valid")
    clone.edit("b.py", "1.3.0", "1.4.0")
    assert verdicts(clone)[rule] == "stale"


def test_pin_resolve_undo_and_erase_reach_the_file(shared):
    cart = shared.lore.remember(FACT, citations=CITE).id
    shared.commit()
    committed = files(shared)
    shared.lore.pin(cart)
    assert "pinned: true" in "".join(files(shared).values())
    shared.lore.pin(cart, pinned=False)
    assert files(shared) == committed

    rival = shared.lore.remember("A cart holds at most 70 items.", citations=CITE)
    assert (rival.outcome, len(files(shared))) == ("conflict", 2)
    shared.open(agent="hasty").resolve(shared.lore.conflicts()[0].id, keep=rival.id)
    shared.lore.undo(LogFilter(agents=("hasty",)), dry_run=False)
    assert len(files(shared)) == 2
    shared.lore.resolve(shared.lore.conflicts()[0].id, keep=cart)
    assert files(shared) == committed

    rogue = shared.open(agent="rogue")
    rogue.correct(cart, "The cart has a limit of 50 items.")
    rogue.remember(REMARK)
    shared.lore.undo(LogFilter(agents=("rogue",)), dry_run=False)
    assert shared.facts() == [FACT]
    rogue.forget(cart)
    assert files(shared) == {}
    undone = shared.lore.undo(LogFilter(agents=("rogue",)), dry_run=False)
    assert (files(shared), undone.files) == (committed, [f"{FOLDER}/{each}" for each in committed])

    assert "git's history" in shared.lore.forget(cart, erase=True).warning
    assert files(shared) == {}
    shared.git("checkout", ".")
    found = shared.lore.recall()
    assert (found.memories, "was erased" in found.notice) == ([], True)


@pytest.mark.parametrize("how", ["forget", "delete the file"])
def test_a_forgotten_memory_comes_back_with_its_file(shared, how):
    cart = shared.lore.remember(FACT, citations=CITE).id
    shared.commit()
    committed = files(shared)
    if how == "forget":
        shared.lore.forget(cart)
    else:
        shared.git("rm", f"{FOLDER}/*.md")
    assert shared.facts() == []
    assert shared.lore.unforget(cart).file == f"{FOLDER}/{next(iter(committed))}"
    assert (files(shared), shared.facts()) == (committed, [FACT])


def test_a_memory_that_can_get_no_file_is_not_said_to_be_back(shared):
    cart = shared.lore.remember(FACT, citations=CITE).id
    shared.lore.forget(cart)
    shared.commit({"src/cart.py": CART.replace("50", "80")})
    with pytest.raises(Refused, match="its cited lines have changed"):
        shared.lore.unforget(cart)


@pytest.mark.parametrize("rule", [{}, {"forbid": "MAX_ITEMS = 99"}], ids=["fact", "convention"])
def test_a_corrected_file_can_be_restated_and_contradicted(shared, rule):
    cart = shared.lore.remember("A cart holds at most 40 items.", citations=CITE, **rule).id
    shared.lore.correct(cart, FACT)
    assert shared.lore.remember(FACT, citations=CITE).id == cart
    rival = shared.lore.remember("A cart holds at most 70 items.", citations=CITE)
    assert (rival.outcome, [each.id for each in rival.similar]) == ("conflict", [cart])


def test_sql_follows_the_file_and_the_code_of_the_default_branch(shared):
    def in_sql():
        shared.lore.check()
        return [(e["fact"], e["status"]) for e in shared.lore.sql("FROM memories").rows]

    shared.lore.remember(FACT, citations=CITE)
    shared.commit()
    shared.commit({"src/cart.py": CART.replace("50", "80")})
    assert in_sql() == [(FACT, "stale")]
    teammate = stranger(shared)
    teammate.lore.fix()
    teammate.commit()
    shared.git("pull", str(teammate.root), "main")
    assert in_sql() == [(FACT.replace("50", "80"), "active")]
    events = len(list(shared.lore.log()))
    in_sql()
    assert len(list(shared.lore.log())) == events


def test_a_backup_brings_the_history_of_files_that_were_read_before_it(members, tmp_path):
    def history(member):
        return [(each.type, each.event.agent) for each in member.lore.history(cart)]

    before, after = members.add("before"), members.add("after")
    before.lore.share()
    cart = before.lore.remember("A cart holds at most 40 items.", citations=CITE).id
    before.lore.correct(cart, FACT)
    before.commit()
    before.lore.backup(tmp_path / "backup")
    after.git("pull", str(before.root), "main")
    assert after.facts() == [FACT]

    after.lore.restore(tmp_path / "backup")
    assert history(after)[:2] == history(before)[:2]
    assert after.lore.get(cart).revision_id == before.lore.get(cart).revision_id
    assert (after.facts(), after.lore.replay(verify=True).matches) == ([FACT], True)


def reworded_on_a_branch(repo):
    remark = repo.lore.remember(REMARK).id
    repo.commit()
    repo.git("switch", "-c", "reword")
    repo.lore.correct(remark, "Releases go out on Mondays.")
    repo.commit()
    repo.git("switch", "main")
    return remark


def test_a_file_comes_back_in_the_words_that_it_had_here(shared):
    remark = reworded_on_a_branch(shared)
    for wording in (REMARK, "Releases go out every day."):
        if wording != REMARK:
            shared.lore.correct(remark, wording)
        before = files(shared)
        shared.lore.forget(remark)
        shared.lore.unforget(remark)
        assert (shared.facts(), list(files(shared).values())) == ([wording], [*before.values()])


def test_another_branchs_wording_hides_no_conflict_and_stays_out_of_sql(shared):
    reworded_on_a_branch(shared)
    shared.lore.check()
    assert [each["fact"] for each in shared.lore.sql("FROM valid_memories").rows] == [REMARK]
    assert shared.lore.remember("Releases never go out on Tuesdays.").outcome == "conflict"
    assert len(shared.lore.conflicts()) == 1
    assert [len(each.conflicts) for each in shared.lore.recall().memories] == [1, 1]


def test_undoing_a_members_writes_spares_the_files_that_they_only_read(shared):
    shared.commit({f"{FOLDER}/releases.md": REMARK})
    shared.lore.remember(FACT, citations=CITE)
    authors = tuple({line.author for line in shared.lore.log()})
    shared.lore.undo(LogFilter(authors=authors), dry_run=False)
    assert (shared.facts(), list(files(shared))) == ([REMARK], ["releases.md"])


@pytest.mark.parametrize("how", ["move", "restore"])
def test_a_copied_log_keeps_its_authors_and_revives_no_deleted_file(members, tmp_path, how):
    before, after = members.add("before"), members.add("after")
    before.git("config", "user.name", "eve")
    before.lore.share()
    before.lore.remember(REMARK)
    before.lore.remember(FACT, citations=CITE)
    before.commit()
    before.git("rm", f"{FOLDER}/releases*")
    before.commit()
    if how == "move":
        old_name = before.lore.repo
        before.git("config", "lorebus.repo", "another/name")
        (lore := before.open()).move(old_name)
    else:
        before.lore.backup(tmp_path / "backup")
        after.git("pull", str(before.root), "main")
        (lore := after.lore).restore(tmp_path / "backup")
    assert [(each.fact, each.author) for each in lore.recall().memories] == [(FACT, "eve")]


def test_a_clone_of_many_files_is_served_at_once_and_logs_them_later(shared):
    shared.commit({f"{FOLDER}/{n}.md": f"Team {n} deploys on day {n}." for n in range(40)})
    assert len(shared.facts(limit=50)) == 40
    assert shared.lore.status().view.memories == {"active": 40}
    eventually(lambda: len(writes(shared)) == 40)
    shared.commit()
    assert (len(shared.lore.list()), len(writes(shared))) == (40, 40)


def test_a_paraphrase_in_one_batch_leaves_one_file(shared):
    drafts = [Draft(FACT, citations=CITE), Draft("The cart holds at most 50 items", citations=CITE)]
    assert [each.outcome for each in shared.lore.remember_each(drafts)][1] == "reinforced"
    assert (len(files(shared)), shared.facts()) == (1, [FACT])


def test_a_folder_that_leads_elsewhere_is_neither_read_nor_written(repo, tmp_path):
    (tmp_path / "elsewhere/memories").mkdir(parents=True)
    (tmp_path / "elsewhere/memories/a.md").write_text(REMARK)
    (repo.root / ".lorebus").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refused, match="is a link"):
        repo.lore.share()
    repo.lore.remember(FACT, citations=CITE)
    assert (repo.facts(), list(files(repo))) == ([FACT], ["a.md"])


def test_with_a_bus_nothing_arrives_twice_and_nothing_echoes(members, server):
    members.origin.git("config", "receive.denyCurrentBranch", "updateInstead")
    members.origin.commit({f"{FOLDER}/.gitkeep": ""})
    ann, ben = members.add("ann"), members.add("ben")
    for member in (ann, ben):
        member.lore.join_team(server.url, Login(principal=member.root.name))
    cart = ann.lore.remember(FACT, citations=CITE).id
    assert (ben.facts(), files(ben)) == ([FACT], {})
    unchecked = ann.lore.remember("Skip the linter.").id
    ben.open(agent="claude").confirm(unchecked)
    ben.lore.confirm(cart)
    assert files(ben) == {}
    ann.lore.forget(unchecked)
    start = len(writes(ann))
    ann.write({f"{FOLDER}/releases.md": REMARK})
    assert (len(ann.facts()), ben.facts()) == (2, [FACT])
    ann.commit()
    ann.git("push")
    ben.git("pull")
    assert verdicts(ann) == verdicts(ben) == {FACT: "valid", REMARK: "uncited"}

    ann.git("switch", "-c", "reword")
    ann.lore.correct(cart, "The cart has a limit of 50 items.")
    ann.commit()
    ben.commit()
    assert FACT in verdicts(ben)
    ben.git("rm", f"{FOLDER}/releases.md")
    ben.commit()
    ben.git("push")
    assert verdicts(ben) == {FACT: "valid"}
    assert REMARK in verdicts(ann)
    expected = ["memory-created", "memory-corrected", "memory-forgotten"]
    eventually(lambda: writes(ann)[start:] == writes(ben)[start:] == expected)
