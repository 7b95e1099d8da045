"""What fits in a briefing and in a session. Hooks run in this process, under their own settings."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest

from lorebus import Draft, Lore
from lorebus.base.settings import Settings
from lorebus.features.imports.instructions.dead_references import RuleNames
from lorebus.features.imports.instructions.serving import Instructions
from lorebus.hook_lore import HookLore
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.sessions import Session
from tests.agents.hooks.test_hooks import PLACES, RULE, store_rule
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT

FOLDERS = [f"pkg{n}" for n in range(10)]
GENERAL = "Commit messages are written in the imperative."


class Hooks:
    def __init__(self, repo, tmp_path, agent="codex", **settings):
        self.repo, self.agent, self.settings = repo, agent, Settings(**settings)
        self.session = Session(tmp_path / "session.json")

    def __call__(self, *paths, are_edits=False):
        async def hook():
            async with Lore(self.repo.root, agent=self.agent, home=self.repo.home.root) as lore:
                deadline = asyncio.get_running_loop().time() + 60
                made = Injection(
                    HookLore(lore), self.session, self.repo.root, deadline, settings=self.settings
                )
                text = await made.compose(paths, are_edits=are_edits, restores=False)
                await made.commit()
                return text

        return asyncio.run(hook())


def store(repo, drafts):
    """Store them yesterday, so that they are no news to a session."""
    earlier = repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=1))
    return [each.id for each in earlier.remember_each(drafts, dedupe=False)]


def about_the_cart(count):
    return [Draft(f"Rule r{n} is about the cart.", paths=["src/**"]) for n in range(count)]


def test_a_briefing_prefers_what_applies_to_any_task_and_says_how_to_get_the_rest(repo, tmp_path):
    proven, pinned, read = "Refunds go through the ledger.", "Never log a card.", "Totals round up."
    drafts = [Draft(proven, paths=["src/**"]), Draft(read, paths=["lib/**"]), Draft(GENERAL)]
    store(repo, [*drafts, Draft(pinned, paths=["src/**"], pin=True), *about_the_cart(25)])
    for session in "abc":
        repo.open(session=session).recall("refunds ledger", limit=1)
        repo.open(session=session).recall(paths=["lib/total.py"])
    repo.lore.position()  # That has the node publish the reports which it holds.
    briefing = Hooks(repo, tmp_path, briefing_bytes=1_300)()
    assert [each in briefing for each in (pinned, proven, GENERAL, read)] == [True] * 3 + [False]
    assert len(briefing.encode()) <= 1_300
    assert briefing.endswith("more. To get them, call recall_memories with a query or paths.")


def test_a_learnt_rule_waits_for_the_edit_that_breaks_it(repo, tmp_path):
    repo.commit(PLACES)
    store(repo, [Draft(RULE, citations=[f"{p}:1" for p in PLACES], sync=True, tags=["learnt"])])
    hooks = Hooks(repo, tmp_path)
    hooks.session.prompt, hooks.session.is_prompt_answered = "Which API version is this?", False
    said = hooks() + hooks("server.py")
    assert (RULE in said, "Not shown" in said) == (False, False)
    repo.edit("server.py", "2.4", "2.5")
    assert "Must follow: client.ts:1" in hooks("server.py", are_edits=True)


def test_a_spent_session_says_so_once_and_still_warns_until_it_is_compacted(repo, tmp_path):
    repo.commit(PLACES)
    store_rule(repo)
    store(repo, [Draft(FACT, citations=CITE, pin=True), *about_the_cart(30)])
    hooks = Hooks(repo, tmp_path, briefing_bytes=1_000, session_bytes=2_000)
    said = [hooks(), *(hooks("src/cart.py") for _ in range(2))]
    assert (FACT in said[0], "will now only warn" in said[1], said[2]) == (True, True, "")
    assert len("".join(said).encode()) <= 2_000

    repo.edit("server.py", "2.4", "2.5")
    assert "Must follow: client.ts:1" in hooks("server.py", are_edits=True)
    repo.edit("src/cart.py", "= 50", "= 70")
    assert f"(stale) {FACT}" in hooks("src/cart.py", are_edits=True)
    hooks.session.forget()
    assert "Rule r" in hooks("src/cart.py")


def test_the_budgets_are_set_in_the_config(lone_repo):
    lone_repo.enable().lore.remember(FACT, citations=CITE)
    lone_repo.home.config.write_text('model = "off"\nbriefing_bytes = 0')
    agent = Agent(lone_repo)
    env = {"LOREBUS_HOOK_SECONDS": "60"}
    assert agent.hook("start", env=env, source="startup") == ""
    file = {"file_path": str(lone_repo.root / "src/cart.py")}
    assert FACT in agent.hook("tool", env=env, tool_name="Read", tool_input=file)


@pytest.fixture
def many_rules(lone_repo):
    """303 rules, as in a large repository: three for all of it, and the rest for its folders."""

    def rules(folder, count):
        why = "since the callers in the other packages depend on that and nothing else checks it"
        return "".join(
            f"- Keep step {folder}x{n} free of side effects, {why}.\n" for n in range(count)
        )

    files = {f"{each}/AGENTS.md": rules(each, 30) for each in FOLDERS}
    files |= {f"{each}/main.py": "x = 1\n" for each in FOLDERS}
    lone_repo.commit(files | {"AGENTS.md": rules("root", 3)})
    list(lone_repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=1)).import_files())
    return lone_repo


def test_among_hundreds_of_rules_a_session_is_told_few_and_checks_few(
    many_rules, tmp_path, monkeypatch
):
    many_rules.lore.check()
    weighed, is_wanted = [], Instructions._is_wanted
    monkeypatch.setattr(Instructions, "_is_wanted", lambda *a: weighed.append(a) or is_wanted(*a))
    hooks = Hooks(many_rules, tmp_path)
    said = [hooks()]
    assert len(weighed) == 3
    store(many_rules, [Draft("The last package is generated.", paths=["pkg9/**"])])
    hooks.session.prompt = "Why is pkg0x17 so slow?"
    said += [hooks(f"{each}/main.py") for each in FOLDERS]
    assert len("".join(said).encode()) < 8_000 - 2_500
    assert re.findall(r"step pkg0x(\d+)", said[1]) == ["17", "0", "1", "2", "3"]
    assert all(f"- {each}/AGENTS.md\n" in "".join(said) for each in FOLDERS)
    assert "The last package is generated." in said[-1]


def test_after_a_commit_a_briefing_searches_for_a_name_that_died_and_for_no_example(
    repo, tmp_path, monkeypatch
):
    rules = "- Name a fixture like `make_widget_for`.\n- The legacy server lives in `old/a.py`.\n"
    repo.commit({"AGENTS.md": rules, "old/a.py": "A = 1\n"})
    assert "out of date" not in Hooks(repo, tmp_path / "first")()
    repo.git("rm", "-r", "old")
    repo.commit()
    sought, outcome = set(), RuleNames._outcome
    monkeypatch.setattr(
        RuleNames, "_outcome", lambda *a: sought.add(a[1].reference.text) or outcome(*a)
    )
    assert "AGENTS.md:2 is out of date" in Hooks(repo, tmp_path / "second")()
    assert sought == {"old/a.py"}


def test_a_briefing_that_cuts_the_rules_short_names_their_file(repo, tmp_path):
    repo.commit({"AGENTS.md": "".join(f"- Keep step x{n} free of effects.\n" for n in range(9))})
    list(repo.lore.import_files())
    whole, cut = (
        Hooks(repo, tmp_path / str(n), "gemini", briefing_bytes=n)() for n in (2500, 1000)
    )
    assert ("step x8" in whole, "instructions in:" in whole) == (True, False)
    assert ("step x0" in cut, "instructions in:\n- AGENTS.md\n" in cut) == (True, True)
    assert len(cut.encode()) <= 1_000
