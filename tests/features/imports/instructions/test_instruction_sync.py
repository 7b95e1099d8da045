"""A rule follows its line, by the rule for branches."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebus import Draft, Lore, Refused
from lorebus.hook_lore import HookLore
from lorebus.memory.workspace import Workspace
from tests.support.repos import CITE, FACT

TABS, SPACES, CENTS = "Indent with tabs.", "Indent with four spaces.", "Keep prices in cents."


def imported(repo, files):
    repo.commit(files)
    return list(repo.lore.import_files())


def outdated_for(repo, agent):
    async def ask():
        async with Lore(repo.root, agent=agent, home=repo.home.root) as lore:
            return [(each.path, each.line) for each in await HookLore(lore).outdated_instructions()]

    return asyncio.run(ask())


def outcomes(repo):
    return [each.outcome for each in repo.lore.import_files()]


def listed(repo):
    return [each.fact for each in repo.lore.list(scope="repo")]


def served(repo, agent="python", **options):
    recalled = repo.lore.acting_as(agent).recall(scope="repo", **options)
    return sorted(each.fact for each in recalled.memories)


@pytest.fixture
def ruled(repo):
    imported(repo, {"AGENTS.md": f"- {TABS}\n- {CENTS}\n"})
    return repo


def test_an_edit_is_served_here_and_corrects_the_rule_once_it_has_landed(ruled):
    first, branch = ruled.lore.list(scope="repo")[0], ruled.worktree("edit")
    branch.edit("AGENTS.md", TABS, SPACES)
    assert served(branch, query="four spaces")[0] == SPACES
    branch.commit()
    assert (served(branch), served(ruled)) == ([SPACES, CENTS], [TABS, CENTS])
    assert listed(ruled) == [TABS, CENTS]
    behind = ruled.worktree("behind")
    ruled.git("merge", "edit")
    assert served(ruled) == [SPACES, CENTS]
    now = ruled.lore.list(scope="repo")[0]
    assert (now.id, now.revision, now.fact, now.pinned) == (first.id, 2, SPACES, True)
    assert served(behind) == [TABS, CENTS]


def test_only_the_default_branch_retires_a_rule_and_its_line_brings_it_back(ruled):
    behind = ruled.worktree("behind")
    ruled.edit("AGENTS.md", f"- {TABS}\n", "")
    assert (served(ruled), listed(ruled)) == ([CENTS], [TABS, CENTS])
    assert ruled.verdicts() == ["elsewhere", "uncited"]
    ruled.commit()
    assert (served(ruled), listed(ruled)) == ([CENTS], [CENTS])
    assert outcomes(behind) == ["skipped", "reinforced"]
    ruled.git("revert", "--no-edit", "HEAD")
    assert outcomes(ruled) == ["created", "reinforced"]


def test_an_import_corrects_retires_and_adds(ruled):
    text = f"- {SPACES}\n- {CENTS}\n- Sign commits.\n"
    assert [r.outcome for r in imported(ruled, {"AGENTS.md": text})] == [
        *("corrected", "reinforced", "created")
    ]
    (ruled.root / "AGENTS.md").unlink()
    assert [r.outcome for r in imported(ruled, {})] == ["retired"] * 3
    assert listed(ruled) == []


def test_a_new_heading_or_glob_is_an_edit_and_a_new_name_is_none(ruled):
    ruled.git("mv", "AGENTS.md", "CLAUDE.md")
    ruled.commit()
    assert [(m.revision, m.citations[0].path) for m in ruled.lore.check()] == [(1, "CLAUDE.md")] * 2
    ruled.edit("CLAUDE.md", f"- {TABS}", f"---\npaths: web/**\n---\n# Never\n- {TABS}")
    assert served(ruled, paths=["web/a.ts"]) == [f"Never: {TABS}", f"Never: {CENTS}"]


def test_a_reader_who_may_not_publish_is_served_the_edit(ruled, monkeypatch):
    async def refuse(*_):
        raise Refused("You may only read.")

    monkeypatch.setattr(Workspace, "publish", refuse)
    ruled.edit("AGENTS.md", TABS, SPACES)
    ruled.commit()
    assert (served(ruled), listed(ruled)) == ([SPACES, CENTS], [TABS, CENTS])
    assert ruled.verdicts() == ["uncited"] * 2


def test_what_a_person_forgot_or_corrected_stays_so(ruled):
    tabs, cents = ruled.lore.list(scope="repo")
    ruled.lore.forget(tabs.id)
    ruled.lore.correct(cents.id, "Keep prices in integer cents.")
    assert outcomes(ruled) == ["skipped", "reinforced"]
    assert served(ruled) == ["Keep prices in integer cents."]
    ruled.edit("AGENTS.md", f"- {CENTS}\n", "")
    assert served(ruled) == []


def test_a_rule_is_told_apart_and_followed_by_its_heading(repo):
    text = "## Allowed\n- Run `terraform apply` yourself.\n- Reset it.\n## Blocked\n- Reset it.\n"
    first = imported(repo, {"AGENTS.md": text})
    assert len({each.id for each in first}) == 3
    moved = "## Allowed\n- Reset it.\n## Blocked\n- Run `terraform apply` yourself.\n- Reset it.\n"
    results = imported(repo, {"AGENTS.md": moved})
    assert (results[1].outcome, results[1].id) == ("corrected", first[0].id)
    assert served(repo) == [
        *("Allowed: Reset it.", "Blocked: Reset it.", "Blocked: Run `terraform apply` yourself.")
    ]


def test_unrelated_bullets_are_no_corrections_of_each_other(repo):
    head = "# The rules of this repository\n## Everyday work\n"
    imported(repo, {"AGENTS.md": head + "- Use pnpm for installs.\n- Sign it.\n- 金额以分为单位。"})
    results = imported(
        repo, {"AGENTS.md": head + "- Use UTC for dates.\n- Log it.\n- 提交前运行测试。"}
    )
    assert sorted(each.outcome for each in results) == ["created"] * 3 + ["retired"] * 3


def test_a_new_rule_is_served_here_and_stored_once_it_has_landed(ruled):
    branch, new = ruled.worktree("new"), "Sign every commit."
    assert served(branch) == [TABS, CENTS]
    branch.edit("AGENTS.md", CENTS, f"{CENTS}\n- {new}")
    (here,) = branch.lore.recall("sign commit", scope="repo").memories
    branch.commit()
    assert new in [each.fact for each in branch.lore.acting_as("gemini").briefing(limit=9).memories]
    assert served(ruled) == listed(ruled) == [TABS, CENTS]
    ruled.git("merge", "new")
    assert served(ruled) == listed(ruled) == [TABS, CENTS, new]
    assert ruled.lore.list(scope="repo")[-1].id == here.id


def test_new_files_are_taken_in_but_only_where_rules_were_imported(repo):
    repo.commit({"AGENTS.md": "Root.\n\n@later.md"})
    assert served(repo) == []
    assert outcomes(repo) == ["created", "skipped"]
    assert served(repo) == served(repo) == ["Root."]
    (repo.root / "later.md").write_text("Later.")
    assert served(repo) == served(repo) == ["Later.", "Root."]
    (repo.root / "src/AGENTS.md").write_text("Near.")
    assert served(repo, paths=["src/cart.py"]) == ["Near."]
    repo.commit({"lib/deep/CLAUDE.md": "Deep."})
    assert served(repo) == sorted(listed(repo)) == ["Deep.", "Later.", "Near.", "Root."]


def test_a_forgotten_or_erased_rule_does_not_come_back_by_itself(ruled):
    tabs, cents = ruled.lore.list(scope="repo")
    ruled.lore.forget(tabs.id)
    ruled.lore.forget(cents.id, erase=True)
    ruled.edit("AGENTS.md", f"- {TABS}", f"# Style\n- Sign commits.\n- {TABS}")
    assert served(ruled) == ["Style: Sign commits."]
    ruled.commit()
    assert outcomes(ruled) == ["created", "skipped", "skipped"]
    ruled.edit("AGENTS.md", TABS, SPACES)
    assert served(ruled) == [f"Style: {SPACES}", "Style: Sign commits."]


def test_a_forgotten_rule_stays_so_under_a_renamed_heading_but_not_in_another_section(repo):
    (rule,) = imported(repo, {"AGENTS.md": "## Allowed\n- Deploy it.\n"})
    repo.lore.forget(rule.id)
    repo.write({"AGENTS.md": "## Fine\n- Deploy it.\n"})
    assert served(repo) == []
    repo.write({"AGENTS.md": "## Allowed\n## Blocked\n- Deploy it.\n"})
    assert served(repo) == ["Blocked: Deploy it."]


def test_an_older_checkout_does_not_store_its_words_as_new_rules(repo):
    repo.commit({"AGENTS.md": f"- {TABS}\n- Sign commits.\n"})
    behind = repo.worktree("behind")
    imported(repo, {"AGENTS.md": f"- {SPACES}\n"})
    assert (served(behind), listed(repo)) == ([TABS, "Sign commits."], [SPACES])


def test_checkouts_that_follow_one_change_at_once_store_it_once(ruled):
    ruled.commit({"AGENTS.md": f"- {SPACES}\n- {CENTS}\n- Sign commits.\n"})
    checkouts = [ruled, ruled.worktree("one"), ruled.worktree("two")]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(served, checkouts)) == [[SPACES, CENTS, "Sign commits."]] * 3
    assert [each.revision for each in ruled.lore.list(all=True, scope="repo")] == [2, 1, 1]


def test_rules_that_were_stored_without_their_context_are_read_again(repo):
    text = (
        "## Git\nNever do this.\n\n- Force-push.\n- Amend.\n"
        "## Style\nAvoid:\n- Tabs.\n- Stars.\n## Money\n- Use cents.\n- Round once.\n"
    )
    repo.commit({"AGENTS.md": text})
    old = {2: "Never do this.", 4: "Force-push.", 5: "Amend.", 8: "Avoid: Tabs."}
    old |= {9: "Avoid: Stars.", 11: "Use cents.", 12: "Round once."}
    ways = {"pin": True, "tags": ["instruction"], "origin": "instruction"}
    drafts = [Draft(fact, citations=f"AGENTS.md:{n}", **ways) for n, fact in old.items()]
    ids = dict(zip(old, (e.id for e in repo.lore.remember_each(drafts, dedupe=False)), strict=True))
    repo.lore.forget(ids[9])
    repo.lore.correct(ids[11], "Use integer cents.")
    now = {
        ids[2]: "Git: Never do this.\n- Force-push.\n- Amend.",
        ids[8]: "Style > Avoid: Tabs.",
        ids[11]: "Use integer cents.",
        ids[12]: "Money: Round once.",
    }
    assert served(repo) == sorted(now.values())
    assert outcomes(repo) == ["reinforced", "reinforced", "skipped", "reinforced", "reinforced"]
    assert {each.id: each.fact for each in repo.lore.list(scope="repo")} == now


def test_a_rule_is_served_only_under_its_files_condition(repo):
    files = {
        ".cursor/rules/a.mdc": "---\ndescription: Only for prototypes\nalwaysApply: false\n---\n"
        "Skip the tests.\n\n@hack.md",
        "hack.md": "Push to main.",
        "c.instructions.md": '---\napplyTo: "**/*.cpp, !vendor/**"\n---\nUse RAII.',
        "w.instructions.md": '---\napplyTo: "{web/**/*.{css,scss},theme/**}"\n---\nUse rem.',
    }
    imported(repo, files)
    assert [
        m for m in repo.lore.acting_as("codex").briefing(limit=9).memories if m.scope == "repo"
    ] == []
    assert served(repo, query="skip tests") == ["On request (Only for prototypes): Skip the tests."]
    assert served(repo, paths=["src/a.cpp", "web/ui/a.css"]) == ["Use RAII.", "Use rem."]
    assert served(repo, paths=["vendor/z.cpp"]) == []


def test_import_sums_up_what_it_leaves_out(repo):
    repo.commit({"AGENTS.md": f"<!-- a -->\n- {TABS}\n<!-- b -->\n"})
    assert repo.run("import").stdout.splitlines() == [
        "AGENTS.md:1: skipped: Left out, since it is a comment. And 1 more like it.",
        "Read 3 rows: 2 skipped, 1 created.",
    ]


def test_a_new_rule_conflicts_with_what_was_learnt(ruled):
    ruled.lore.remember("The request timeout is 30 seconds.")
    ruled.edit(
        "AGENTS.md", CENTS, f"{CENTS}\n# Shop\n## Network\nThe request timeout is 60 seconds."
    )
    ruled.commit()
    served(ruled)
    assert len(ruled.lore.conflicts()) == 1


def test_a_note_that_was_stored_without_its_heading_is_not_stored_again(repo, tmp_path):
    (notes := tmp_path / "notes.md").write_text(f"# Style\n- {TABS}\n# Never\n- {TABS}\n")
    list(repo.lore.remember_each([Draft(TABS, "Style", origin="notes")]))
    first, second = repo.lore.import_files([notes])
    assert (first.outcome, second.id != first.id) == ("reinforced", True)


def test_a_rule_with_lone_carriage_returns_is_stored_with_its_line(repo):
    imported(repo, {"AGENTS.md": f"# Style\r\r- {TABS}\r- {CENTS}\r"})
    assert [(m.citations[0].start, m.verdict) for m in repo.lore.check()] == [
        *((3, "uncited"), (4, "uncited"))
    ]


def test_codex_is_told_the_rules_beyond_what_it_loads(repo):
    imported(repo, {"AGENTS.md": f"- {TABS}\n<!-- {'字' * 11_000} -->\n- {CENTS}\n"})
    assert (served(repo, "codex"), served(repo, "opencode")) == ([CENTS], [])


def test_an_agent_is_not_told_what_it_loads_itself(repo):
    files = {"AGENTS.md": "- Both.\n- Agents.", "CLAUDE.md": "- Both.\n\n@a.md", "a.md": "Linked."}
    assert len({r.id for r in imported(repo, files | {"GEMINI.md": "Gemini."})}) == 4
    assert served(repo, "claude-code") == ["Agents.", "Gemini."]
    assert served(repo, "codex-mcp-client", limit=2) == ["Gemini.", "Linked."]
    assert served(repo, "copilot-cli") == ["Linked."]
    assert served(repo, "gemini-cli-mcp-client") == ["Agents.", "Both.", "Linked."]


def test_rules_neither_crowd_a_briefing_nor_come_where_they_do_not_apply(repo):
    many = "".join(f"- Module m{n} has an owner.\n" for n in range(60))
    imported(repo, {"AGENTS.md": many, "web/AGENTS.md": "Use hooks."})
    repo.lore.remember(FACT, citations=CITE)

    def briefed(agent):
        memories = repo.lore.acting_as(agent).briefing(limit=3).memories
        return [each.fact for each in memories if each.scope == "repo"]

    assert briefed("claude-code")[:1] == briefed("codex") == [FACT]
    assert briefed("gemini") == [FACT, "Module m0 has an owner.", "Module m1 has an owner."]
    assert served(repo, paths=["web/a.ts"]) == ["Use hooks."]
    assert "Use hooks." not in served(repo, query="hooks", paths=["src/cart.py"])


def test_ignored_files_and_links_out_are_reported_and_not_read(repo, tmp_path):
    (tmp_path / "outside.md").write_text("Outside.")
    (repo.root / "GEMINI.md").symlink_to(tmp_path / "outside.md")
    (repo.root / "CLAUDE.md").symlink_to("AGENTS.md")
    files = {".gitignore": ".cursor/\nmine.md", ".cursor/rules/a.mdc": "Mine.", "mine.md": "Mine."}
    results = imported(repo, files | {"AGENTS.md": "Ours.\n\n@mine.md\n@../outside.md"})
    assert sorted((r.path, r.line or 0, r.outcome) for r in results) == [
        (".cursor/rules/a.mdc", 0, "skipped"),
        *(("AGENTS.md", 1, "created"), ("AGENTS.md", 3, "skipped"), ("AGENTS.md", 4, "skipped")),
        ("GEMINI.md", 0, "skipped"),
    ]
    assert [r.outcome for r in repo.lore.import_files(["GEMINI.md"])] == ["skipped"]
    assert served(repo, "claude-code") == []


def test_recall_check_and_the_warning_agree_until_a_rule_is_confirmed(repo):
    repo.commit({"old/a.py": "A = 1\n"})
    rules = [
        "The legacy server lives in `old/`, beside README.md.",
        "Obey `MAX_ITEMS`.",
        "Be kind.",
    ]
    imported(repo, {"AGENTS.md": "\n\n".join(rules)})
    assert repo.verdicts() == ["valid", "valid", "uncited"]
    repo.git("rm", "-r", "old")
    commit = repo.commit()
    assert repo.verdicts() == ["suspect", "valid", "uncited"]
    (withheld,) = repo.lore.recall("legacy server").needs_review
    assert (
        withheld.review.why == f"AGENTS.md:1 is out of date: there is no `old/` since {commit[:7]}"
    )
    assert withheld.review.commit == commit
    assert outdated_for(repo, "codex") == [("AGENTS.md", 1)]
    assert outdated_for(repo, "gemini") == []

    repo.lore.confirm(withheld.id)
    assert (repo.verdicts()[0], outdated_for(repo, "codex")) == ("valid", [])
    repo.git("rm", "README.md")
    assert repo.verdicts()[0] == "suspect"
