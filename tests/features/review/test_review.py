from datetime import UTC, datetime, timedelta

import pytest

from lorebus import Refused, Unavailable
from lorebus.checkout.generated import OUR_FILES
from lorebus_services.agents.setup.clients import CLIENTS
from tests.support.mcp_client import wire
from tests.support.repos import CART, CITE, FACT

RULE = "The API version must match in the client, the server and the docs."
DOCS = "docs/Überblick der API.md"
FILES = {
    "client.ts": 'export const API_VERSION = "2.4";\nexport const RETRIES = 3;\n',
    "server.py": 'DEBUG = False\nAPI_VERSION = "2.4"  # Sent in a header.\n',
    DOCS: "# API\n\nThe current API version is 2.4.\n",
}
PLACES = ["client.ts:1", "server.py:2", f"`{DOCS}:3`"]
LEFT_BEHIND = [("sync-omission", "error", "client.ts", 1), ("sync-omission", "error", DOCS, 3)]


@pytest.fixture
def shop(repo):
    repo.commit(FILES)
    repo.rule = repo.lore.remember(RULE, citations=PLACES).id
    return repo


def bump(repo, *paths, old="2.4", new="2.5"):
    for path in paths:
        repo.edit(path, old, new)


def found(repo, **options):
    findings = repo.lore.review(**options).findings
    return [(f.rule, f.level, f.path, f.line) for f in findings if f.level != "note"]


def test_sync_is_inferred_only_if_the_fact_says_so_and_the_places_share_a_value(shop):
    shop.lore.remember("Each API_VERSION is a quoted string.", citations=PLACES[:2])
    shop.lore.remember("RETRIES and DEBUG must match.", citations=["client.ts:2", "server.py:1"])
    assert [memory.sync for memory in shop.lore.list()] == [True, False, False]


def test_each_place_left_behind_is_an_error_with_its_new_line(shop):
    bump(shop, "server.py")
    reviewed = shop.lore.review()
    assert found(shop) == LEFT_BEHIND
    assert [(f.memory, f.suggestion) for f in reviewed.findings] == [
        (shop.rule, 'export const API_VERSION = "2.5";'),
        (shop.rule, "The current API version is 2.5."),
    ]


def test_the_index_a_branch_a_range_and_a_patch_are_reviewed_alike(shop):
    base = shop.git("rev-parse", "HEAD")
    shop.git("switch", "--create", "feat")
    bump(shop, "server.py")
    patch = shop.git("diff").encode()
    assert found(shop, staged=True) == []
    shop.git("add", "--all"), bump(shop, "client.ts", DOCS)
    assert (found(shop, staged=True), found(shop)) == (LEFT_BEHIND, [])
    shop.git("commit", "--message", "Bump"), shop.git("checkout", ".")
    assert found(shop) == found(shop, base="main") == found(shop, patch=patch) == LEFT_BEHIND
    shop.git("switch", "main")
    for span in ("main..feat", f"{base}...feat", "feat"):
        assert found(shop, range=span) == LEFT_BEHIND
    assert (
        found(shop, patch=patch) == found(shop, patch=patch.replace(b"\n", b"\r\n")) == LEFT_BEHIND
    )
    assert (shop.statuses(), shop.git("status", "--short")) == (["active"], "")


def test_places_that_change_to_different_values_are_an_error_with_no_suggestion(shop):
    bump(shop, "server.py", "client.ts"), bump(shop, DOCS, new="2.6")
    (finding,) = shop.lore.review().findings
    assert (finding.level, finding.path, finding.suggestion) == ("error", DOCS, None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("DEBUG", "import os\n\nDEBUG"),
        ('API_VERSION = "2.4"', "API_VERSION  =  '2.4'"),
        ("Sent in a header.", "Clients send it."),
        ("\n", "\r\n"),
    ],
)
def test_a_move_a_reformat_or_a_comment_is_no_finding(shop, old, new):
    shop.edit("server.py", old, new)
    shop.git("mv", "client.ts", "api.ts")
    (shop.root / "logo.png").write_bytes(b"\x89PNG\0\0")
    assert found(shop) == []


def test_a_value_of_another_form_or_beside_an_edited_comment_is_still_read(shop):
    shop.edit("server.py", '2.4"  # Sent', '2.5"  # Given')
    assert found(shop) == LEFT_BEHIND
    shop.git("checkout", "."), bump(shop, DOCS, new="2.5-final")
    assert [path for _, level, path, _ in found(shop) if level == "error"] == [
        "client.ts",
        "server.py",
    ]


def test_a_rule_broken_at_the_base_warns_until_a_change_mends_or_worsens_it(shop):
    bump(shop, "server.py"), shop.commit()
    shop.write({"other.txt": "Unrelated.\n"})
    assert [level for _, level, _, _ in found(shop)] == ["warning"]
    bump(shop, "client.ts")
    assert found(shop) == LEFT_BEHIND[1:]
    bump(shop, DOCS)
    assert found(shop) == []


def test_a_place_that_stops_holding_a_value_outdates_the_rule_and_is_no_omission(shop):
    shop.edit("server.py", '"2.4"', "read_version()")
    assert found(shop) == [("memory-outdated", "warning", "server.py", 2)]


def test_places_that_share_no_value_give_a_warning(shop):
    fact = "RETRIES must be 0 whenever DEBUG is on."
    shop.lore.confirm(
        shop.lore.remember(fact, citations=["client.ts:2", "server.py:1"], sync=True).id
    )
    shop.edit("server.py", "False", "True")
    assert ("sync-omission", "warning", "client.ts", 2) in found(shop)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_fix_changes_the_value_and_no_other_byte(shop, encoding):
    text = "# Größe\r\n\r\nThe current API version is {}.\r\nEnd"
    (shop.root / DOCS).write_bytes(text.format("2.4").encode(encoding))
    (shop.root / "client.ts").chmod(0o755)
    shop.commit(), bump(shop, "server.py")
    reviewed = shop.lore.review(fix=True)
    assert ([each.path for each in reviewed.fixed], reviewed.findings) == (["client.ts", DOCS], [])
    assert (shop.root / DOCS).read_bytes() == text.format("2.5").encode(encoding)
    assert ((shop.root / "client.ts").stat().st_mode & 0o777, found(shop)) == (0o755, [])


def test_fix_leaves_a_line_that_is_not_as_it_was_reviewed(shop):
    bump(shop, "server.py"), shop.git("add", "--all"), bump(shop, "client.ts", new="9.9")
    reviewed = shop.lore.review(staged=True, fix=True)
    assert ([f.path for f in reviewed.fixed], [f.path for f in reviewed.findings]) == (
        [DOCS],
        ["client.ts"],
    )


def test_editing_or_removing_evidence_outdates_a_memory_that_held_at_the_base(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.write({"src/cart.py": "import os\n" + CART.replace("= 50\n", "= 80\n")})
    assert found(repo) == [("memory-outdated", "warning", "src/cart.py", 4)]
    repo.git("rm", "--force", "src/cart.py")
    assert found(repo) == [("memory-outdated", "warning", "src/cart.py", 3)]
    repo.commit(), repo.write({"src/cart.py": "MAX_ITEMS = 90\n"})
    assert repo.lore.review().findings == []


def test_a_memory_that_was_mended_along_with_its_evidence_is_not_outdated(repo):
    memory_id, raised = repo.lore.remember(FACT, citations=CITE).id, FACT.replace("50", "80")
    repo.edit("src/cart.py", "ITEMS = 50", "ITEMS = int(50)"), repo.lore.confirm(memory_id)
    assert found(repo) == []
    repo.edit("src/cart.py", "int(50)", "80"), repo.lore.correct(memory_id, raised)
    assert [(f.rule, f.fact) for f in repo.lore.review().findings] == [("memory-applies", raised)]
    repo.git("add", "--all"), repo.edit("src/cart.py", "S = 80", "S = 90")
    assert found(repo, staged=True) == []
    assert found(repo) == [("memory-outdated", "warning", "src/cart.py", 3)]


def test_confirming_a_rule_does_not_hide_the_places_left_behind(shop):
    bump(shop, "server.py"), shop.lore.confirm(shop.rule, citations=PLACES)
    assert found(shop) == LEFT_BEHIND


def test_what_a_tool_wrote_gets_no_note(repo):
    hooks = "Keep each SessionStart hook quick."
    repo.lore.remember(hooks), repo.lore.remember("Indent by two spaces.", paths=["**/*.json"])
    text = '{"hooks": {"SessionStart": [{"command": "%s"}]}}'
    repo.write({".claude/settings.json": text % "lorebus hook claude", "a.lock": text % "run"})
    assert repo.lore.review().findings == []
    repo.write({".claude/settings.json": text % "run"})
    assert [each.path for each in repo.lore.review().findings] == [".claude/settings.json"] * 2
    written = {part.path for client in CLIENTS.values() for part in client.parts}
    assert [path for path in written if not OUR_FILES.fullmatch(path)] == ["info/exclude"]


def test_a_note_needs_a_touched_line_a_name_or_a_glob(repo):
    shipping, pages = "Always round what shipping_cents returns.", "Pages start with a title."
    repo.lore.remember(FACT, citations=CITE), repo.lore.remember(shipping)
    repo.lore.remember(pages, paths=["*.md", "!docs/"])
    repo.lore.remember("Hash passwords with argon2, never with md5.")
    repo.edit("src/cart.py", "495", "595"), repo.write({"docs/a.md": "See shipping_cents.\n"})
    repo.write({"auth.py": "def store_password(password):\n    return md5(password).hexdigest()\n"})
    assert repo.lore.review().findings == []
    repo.edit("src/cart.py", "= 50\n", "= 50  # Enough.\n"), repo.edit("README.md", "things", "it")
    repo.write({"pay.py": "import cart\n\nfee = cart.shipping_cents(1)\n"})
    notes = {(f.rule, f.path, f.line, f.message) for f in repo.lore.review().findings}
    expected = [("src/cart.py", 3, FACT), ("README.md", 1, pages), ("pay.py", 3, shipping)]
    assert notes == {("memory-applies", *each) for each in expected}


def test_a_memory_whose_lines_stand_is_outdated_if_a_check_finds_it_stale(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember("Always round what shipping_cents returns.")
    repo.write({"src/cart.py": CART.replace("shipping_cents", "fee") + "MAX_ITEMS = 90\n"})
    outdated = [("memory-outdated", "warning", "src/cart.py", line) for line in (3, 11)]
    assert (found(repo), repo.verdicts()) == (outdated, ["stale", "stale"])
    repo.git("add", "--all")
    assert found(repo, staged=True) == outdated


def test_a_learnt_rule_speaks_only_of_a_change_that_breaks_it(repo):
    repo.commit(FILES), bump(repo, *FILES), repo.lore.learn_from_diff(), repo.commit()
    bump(repo, *FILES, old="2.5", new="2.6")
    assert repo.lore.review().findings == []
    repo.commit(), bump(repo, "server.py", old="2.6", new="2.7")
    assert found(repo) == LEFT_BEHIND
    assert {str(each.cause) for each in repo.lore.review().findings} == {"server.py:2"}
    repo.commit(), repo.edit("client.ts", "= 3", "= 4")
    assert repo.lore.review().findings == []


def test_a_place_in_a_submodule_is_checked_or_said_not_to_be(repo):
    sdk = repo.create(repo.root.with_name("sdk"), repo.home)
    sdk.commit({"client.ts": FILES["client.ts"]})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(sdk.root), "sdk")
    repo.commit({"server.py": FILES["server.py"]})
    repo.lore.remember("The API version must match.", citations="sdk/client.ts:1, server.py:2")
    bump(repo, "sdk/client.ts")
    assert found(repo) == [("sync-omission", "error", "server.py", 2)]
    bump(repo, "server.py")
    assert found(repo) == []
    bump(repo, "sdk/client.ts", old="2.5", new="2.4"), repo.git("add", "--all")
    assert found(repo) == [("sync-omission", "error", "sdk/client.ts", 1)]
    (skipped,) = repo.lore.review(staged=True).findings
    assert "sdk/client.ts:1 was not checked: it is in a submodule" in skipped.message


def test_any_review_renews_the_sync_rules_that_hold(repo):
    repo.commit(FILES)
    long_ago = repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=20))
    long_ago.remember(RULE, citations=PLACES), long_ago.remember(FACT, citations=CITE)
    reviewed = repo.lore.review()
    assert (reviewed.findings, reviewed.files) == ([], 0)
    assert repo.statuses(as_of=datetime.now(UTC) + timedelta(days=20)) == ["active", "expired"]


def test_only_a_merged_change_is_recorded_for_everyone(repo):
    repo.commit(FILES)
    repo.lore.remember("The API version is 2.4, and must match everywhere.", citations=PLACES)
    repo.lore.remember(FACT, citations=CITE)
    feat, before = repo.worktree("feat"), repo.lore.list()
    bump(feat, *FILES), feat.edit("src/cart.py", "= 50", "= 80"), feat.commit()
    assert [rule for rule, *_ in found(feat)] == ["memory-outdated"] * 2
    assert repo.lore.list() == before
    repo.git("merge", "feat")
    repo.open(agent="review").review(range="HEAD")
    rule, limit = repo.lore.list(all=True)
    assert (rule.fact[:23], rule.agent, rule.status) == (
        "The API version is 2.5,",
        "review",
        "active",
    )
    assert limit.status == "stale"


def test_an_export_reviews_with_no_node_and_imports_again(shop, own_home):
    shop.ask("export", ".lorebus/memories.jsonl")
    export = shop.root / ".lorebus/memories.jsonl"
    first = export.read_bytes()
    shop.lore.recall("API version")
    assert shop.lore.export() == first
    assert shop.ask("import", str(export), "--repo", f"{shop.lore.repo}-copy")["results"][0]["id"]
    shop.commit(), bump(shop, "server.py")
    ci = shop.at(shop.root)
    ci.home = own_home
    assert (found(ci, memories=export), own_home.run.exists()) == (LEFT_BEHIND, False)
    export.write_text("<<<<<<< HEAD\n")
    with pytest.raises(Refused, match="Line 1 of"):
        found(ci, memories=export)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base": "nope"}, "no commit or branch 'nope'"),
        ({"base": "--output=x"}, "no commit or branch"),
        ({"range": "main..nope"}, "no commit or branch 'nope'"),
        ({"patch": b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"}, "does not apply"),
        ({"patch": b"hello"}, "not a patch"),
        ({"range": "HEAD~1", "fix": True}, "cannot be fixed"),
        ({"staged": True, "range": "HEAD"}, "several changes"),
    ],
)
def test_a_change_that_cannot_be_found_is_refused(repo, options, words):
    repo.commit({"README.md": "# Another shop\n"})
    with pytest.raises(Refused, match=words):
        repo.lore.review(**options)


def test_a_shallow_clone_is_told_what_to_fetch(shop):
    clone = shop.clone("shallow", "--depth=1")
    for options in ({"base": "HEAD~1"}, {"range": "HEAD"}):
        with pytest.raises(Unavailable, match="git fetch --unshallow"):
            clone.lore.review(**options)


def test_an_agent_gets_the_same_findings(shop):
    bump(shop, "server.py")
    with wire(shop.enable()) as agent:
        said = agent.call("review_changes")
    assert all(part in said for part in ("Errors: 2", "client.ts:1", f"{DOCS}:3", RULE, '"2.5";'))
    assert said.count(RULE) == 1


def test_a_proposal_that_was_learnt_and_forgotten_is_not_made_again(repo):
    repo.commit(FILES)
    for path in FILES:
        repo.edit(path, "2.4", "2.5")
    (proposal,) = repo.lore.review().proposals
    (learnt,) = repo.ask("learn", "--diff")["memories"]
    assert learnt["fact"] == proposal.fact
    repo.lore.forget(learnt["id"])
    assert repo.lore.review().proposals == []
