"""A memory that needs a look reaches the agent that it concerns, which settles it for all."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from lorebus import Draft, Login, Recalled
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.sessions import Session
from tests.agents.payloads import Agent
from tests.support.mcp_client import wire
from tests.support.memories import stale
from tests.support.repos import CART, CITE, FACT, eventually

UNTRUSTED = "Not to be trusted yet"
CODES = "A new error code needs four edits: take NEXT_ERROR_CODE, bump it, and list the code twice."


def for_a_look(text):
    return re.findall(r"^- \[(\w+)\] \((?:stale|suspect)", text, re.MULTILINE)


def pools(repo, *, broken, valid=0):
    """Store a memory for each line of a file, and commit an edit of the first lines."""
    numbers = range(broken + valid)
    lines = [f"POOL_{n} = make_pool(small)\n\n\n" for n in numbers]
    repo.commit({"pools.py": "".join(lines)})
    drafts = [
        Draft(f"POOL_{n} is a small pool.", citations=f"pools.py:{3 * n + 1}") for n in numbers
    ]
    earlier = repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=1))
    ids = [each.id for each in earlier.remember_each(drafts, dedupe=False)]
    repo.commit({"pools.py": "".join(lines).replace("(small)", "(pick_size())", broken)})
    return ids[:broken]


def test_a_pulled_change_is_shown_to_each_task_until_one_confirmation_serves_the_team(
    members, server
):
    members.origin.commit({"errors.py": "NEXT_ERROR_CODE = 41\n\n\ndef fail(code):\n    pass\n"})
    one, other = team = [members.add(name).enable() for name in ("one", "other")]
    for member in team:
        member.lore.join_team(server.url, Login(principal=member.root.name))
    memory_id = one.lore.remember(CODES, citations="errors.py:1").id
    members.origin.edit("errors.py", "41", "42"), members.origin.commit()
    for member in team:
        member.git("pull")
        agent = Agent(member)
        assert CODES not in agent.start()
        said = agent.prompt("Add a new error code")
        assert all(part in said for part in (UNTRUSTED, CODES, "+ NEXT_ERROR_CODE = 42"))
        assert f'confirm_memory(id="{memory_id}")' in said
        assert agent.read("errors.py") == agent.prompt("Add a new error code") == ""
    with wire(other) as tools:
        assert "confirmed" in tools.call("confirm_memory", id=memory_id)
    eventually(lambda: one.facts() == [CODES])
    said = Agent(one).read("errors.py")
    assert (CODES in said, UNTRUSTED in said) == (True, False)


@pytest.mark.parametrize("others", [[], [f"{n}.py" for n in range(10)]], ids=["small", "large"])
def test_a_branch_switch_takes_back_what_was_told_and_is_silent_on_the_rest(repo, others):
    repo.enable().commit({"tax.py": "VAT_PERCENT = 19\n"} | dict.fromkeys(others, "LIMIT = 1\n"))
    told = repo.lore.remember(FACT, citations=CITE).id
    agent = Agent(repo)
    agent.start()
    earlier = repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=1))
    untold = earlier.remember("VAT is 19 percent.", citations="tax.py:1").id
    drafts = [Draft(f"LIMIT is 1 in {path}.", citations=f"{path}:1") for path in others]
    list(earlier.remember_each(drafts, dedupe=False))
    repo.git("switch", "--create", "next")
    repo.write(dict.fromkeys(others, "LIMIT = limit()\n"))
    repo.commit({"tax.py": "VAT_PERCENT = 21\n", "src/cart.py": CART.replace("= 50", "= 80")})
    repo.git("switch", "main"), repo.git("switch", "next")
    assert agent.start("resume") == ""
    assert for_a_look(agent.tool("Bash", {"command": "git switch next"})) == [told]
    assert for_a_look(agent.read("tax.py")) == [untold]


def test_they_come_three_at_a_time_from_behind_any_number_of_valid_ones(repo):
    ids = pools(repo.enable(), broken=8, valid=25)
    agent = Agent(repo)
    agent.start()
    first = agent.read("pools.py")
    assert (len(for_a_look(first)), "5 more to check" in first) == (3, True)
    settled, *_ = (each for each in ids if each not in first)
    repo.lore.forget(settled)
    later = [for_a_look(agent.tool("Glob", {"pattern": "*"})) for _ in range(2)]
    assert list(map(len, later)) == [3, 1]
    assert sorted([*for_a_look(first), *later[0], *later[1], settled]) == sorted(ids)
    assert for_a_look(agent.read("pools.py")) == []


def test_a_prompt_brings_one_that_ranks_below_all_that_it_is_served(repo):
    (withheld,) = pools(repo.enable(), broken=1, valid=12)
    prompt = "Which pools are small?"
    assert repo.lore.recall(prompt, limit=5).needs_review == []
    assert for_a_look(Agent(repo).prompt(prompt)) == [withheld]


def test_what_is_found_after_a_hook_gave_up_comes_with_the_next(tmp_path):
    async def two_hooks():
        found, session = asyncio.Future(), Session(tmp_path / "session.json")
        session.record.is_briefed = True
        lore = SimpleNamespace(
            recall=lambda *_, **__: found,
            get=lambda _: asyncio.sleep(0, stale()),
            cited_paths=lambda: asyncio.sleep(0, []),
            outdated_instructions=lambda: asyncio.sleep(0, []),
            has_moved_code=lambda _: asyncio.Future(),
            record_told=lambda *_, **__: asyncio.sleep(0),
            record_omissions=lambda *_: asyncio.sleep(0),
            working=SimpleNamespace(matching=lambda *_: []),
        )

        async def hook(*paths):
            injection = Injection(lore, session, tmp_path, asyncio.get_running_loop().time() + 0.2)
            text = await injection.compose(paths, are_edits=False, restores=False)
            await injection.commit()
            return for_a_look(text)

        assert await hook("src/cart.py") == []
        found.set_result(Recalled(memories=[], needs_review=[stale()]))
        assert (await hook(), await hook()) == (["a1"], [])

    asyncio.run(two_hooks())


def test_the_tools_and_the_hooks_share_the_turns_and_all_can_be_listed_and_confirmed(repo):
    ids = pools(repo.enable(), broken=7, valid=4)
    agent = Agent(repo)
    agent.start()
    with wire(repo, LOREBUS_SESSION=agent.session) as tools:
        said = tools.call("recall_memories", paths=["pools.py"], limit=1)
        assert (len(for_a_look(said)), "Also withheld: 4" in said) == (3, True)
        said += f"\n{agent.read('pools.py')}\n{tools.call('recall_memories', query='small pool')}"
        assert sorted(for_a_look(said)) == sorted(ids)
        assert sorted(for_a_look(tools.call("recall_memories", needs_review=True))) == sorted(ids)
        said = tools.call("confirm_memory", id=f"{ids[0]}, nothing, {ids[1]}")
        assert (said.count("was confirmed"), "Not done for nothing" in said) == (2, True)
        assert tools.call("confirm_memory", id="nothing, none").startswith("ERROR Not done")
        assert "own" in tools.call("confirm_memory", ids=ids[2:], citations="pools.py:1")
        assert tools.call("confirm_memory", ids=ids[2:]).count("was confirmed") == 5
        assert tools.call("recall_memories", needs_review=True) == "Memories that need a look: 0."


def test_a_long_list_goes_on_with_each_call(repo):
    ids = pools(repo.enable(), broken=40)
    with wire(repo) as tools:
        pages = [tools.call("recall_memories", needs_review=True)]
        while "Call again" in pages[-1] and len(pages) < len(ids):
            pages.append(tools.call("recall_memories", needs_review=True))
    assert 1 < len(pages) < len(ids)
    assert set(for_a_look("\n".join(pages))) == set(ids)


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_memory_is_found_by_the_file_that_its_code_moved_to(repo, is_committed):
    shipping = "Shipping is free from a total of 5000 cents."
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(shipping, citations="src/cart.py:11-14")
    kept, moved = CART.split("def shipping")
    repo.write({"src/ship.py": ""})
    assert repo.facts(paths=["src/ship.py"]) == []
    repo.git("switch", "--create", "split")
    repo.write({"src/cart.py": kept, "src/ship.py": f"def shipping{moved}"})
    if is_committed:
        repo.commit()
    assert repo.facts(paths=["src/ship.py"]) == [shipping]
    repo.edit("src/ship.py", "5000", "7500")
    assert [m.fact for m in repo.lore.recall(paths=["src/ship.py"]).needs_review] == [shipping]
    assert len(for_a_look(Agent(repo.enable()).read("src/ship.py"))) == 1
    assert repo.lore.recall(paths=["README.md"]).needs_review == []
    repo.write({"src/cart.py": CART, "src/ship.py": ""})
    assert repo.facts(paths=["src/ship.py"]) == []


def test_a_fact_with_nothing_to_check_is_always_shown_as_unchecked(repo):
    said = "Deploys happen on Fridays."
    repo.enable().lore.remember(FACT, citations=CITE)
    repo.lore.remember(said, citations='User input: "we deploy on Fridays"')
    with wire(repo) as tools:
        answers = Agent(repo).start(), tools.call("recall_memories")
    for answer in answers:
        sections = answer.split("\n\n")
        assert [s.split(",")[0] for s in sections if said in s] == ["Unchecked"]
        assert [FACT in s for s in sections if "against the code just now" in s] == [True]
    assert "Unchecked" in repo.run("recall", "deploys").stdout


def test_asking_what_needs_a_look_uses_no_memory(repo):
    pools(repo.enable(), broken=1, valid=2)
    with wire(repo) as tools:
        assert for_a_look(tools.call("recall_memories", query="small pool", needs_review=True))
    assert repo.lore.stats().most_used == []
