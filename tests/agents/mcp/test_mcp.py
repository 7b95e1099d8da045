import asyncio
import json
import re

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import Implementation

from lorebus import Draft
from lorebus.node_api.launch import node_of, stop_node
from tests.support.mcp_client import wire
from tests.support.repos import CITE, FACT, LOREBUS

STORE = {"subject": "cart", "fact": FACT, "citations": [CITE], "reason": "Checkout fails."}


def with_client(repo, work, mode="auto"):
    async def run():
        server = StdioServerParameters(command=LOREBUS, args=["mcp"], cwd=repo.root, env=repo.env)
        info = Implementation(name="test-agent", version="1")
        async with Client(server, client_info=info, mode=mode) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.structured_content is None
                return ("ERROR " if result.is_error else "") + result.content[0].text

            return await work(call, client)

    return asyncio.run(run())


@pytest.fixture
def agent(repo):
    with wire(repo.enable()) as opened:
        yield opened


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_memory_goes_through_its_life_and_the_session_through_a_restart(lone_repo, mode):
    async def work(call, _):
        memory_id = re.search(r"id (\w+)", await call("store_memory", **STORE))[1]
        await asyncio.to_thread(stop_node, lone_repo.home)
        assert f"[{memory_id}] cart: {FACT}" in await call("recall_memories", query="cart items")
        lone_repo.edit("src/cart.py", "= 50", "= 80")
        withheld = await call("recall_memories", paths=["src/cart.py"])
        assert all(part in withheld for part in ("Not to be trusted", FACT, "+ MAX_ITEMS = 80"))
        assert "now: MAX_ITEMS = 80" in await call("recall_memories", query=memory_id)
        assert "corrected" in await call("correct_memory", id=memory_id, fact="It holds 80 items.")
        assert "confirmed" in await call("confirm_memory", id=memory_id)
        assert "forgotten" in await call("forget_memory", id=memory_id)
        assert await call("recall_memories") == "No valid memory matches."

    with_client(lone_repo.enable(), work, mode)
    assert [memory.agent for memory in lone_repo.lore.list(all=True)] == ["test-agent"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_and_gets_the_prompts(repo, mode):
    async def work(_, client):
        assert client.server_capabilities.prompts is not None
        assert [each.name for each in (await client.list_prompts()).prompts] == ["mend", "learn"]
        (message,) = (await client.get_prompt("mend")).messages
        assert (message.role, "needs_review=true" in message.content.text) == ("user", True)
        with pytest.raises(MCPError, match="mend") as raised:
            await client.get_prompt("other")
        assert raised.value.code == -32602

    with_client(repo.enable(), work, mode)


def test_the_schemas_are_flat_and_small(agent):
    tools = agent.ask("tools/list", {})["result"]["tools"]
    assert (len(tools), len(json.dumps(tools)) < 4_500) == (8, True)
    assert not re.search(r"anyOf|oneOf|allOf|\$ref|outputSchema", json.dumps(tools))
    for tool in tools:
        assert re.fullmatch("[a-z_]+", tool["name"])
        for schema in tool["inputSchema"]["properties"].values():
            assert schema["type"] in ("string", "boolean", "integer", "array")
            assert ("items" in schema) == (schema["type"] == "array")
    read_only = [t["name"] for t in tools if t.get("annotations", {}).get("readOnlyHint")]
    assert read_only == ["recall_memories", "review_changes", "load_task_state"]


@pytest.mark.parametrize(
    ("citations", "lines"),
    [
        ('["src/cart.py:3","src/cart.py:4"]', [3, 4]),
        ("src/cart.py:1-3,4, README.md:1", [1, 4, 1]),
        (["src/cart.py:1-3,4, README.md:1"], [1, 4, 1]),
        ([{"path": "src/cart.py", "start": 3}], [3]),
        ("[id].tsx:1", [1]),
    ],
)
def test_citations_are_taken_as_models_send_them(repo, agent, citations, lines):
    repo.write({"[id].tsx": "export const MAX_ITEMS = 50;\n"})
    loose = {"citations": citations, "category": "general", "scope": "repository", "tags": None}
    assert agent.call("store_memory", **STORE | loose | {"sync": "false"}).startswith("Stored")
    assert [each.start for each in repo.lore.list()[0].citations] == lines


def test_a_refusal_reaches_the_agent_whole_and_nothing_is_stored(repo, agent):
    token = "gh" + "p_" + "Zr8Kq2Lm9Xv4Tb7Nc1Wd6Hy3Js5Pf0Ga2Ue8"
    for tool, arguments, words in (
        ("store_memory", STORE | {"fact": "  "}, "The fact is empty.\nSay in a sentence"),
        ("store_memory", {"subject": "x"}, "`fact` is missing"),
        ("store_memory", STORE | {"fact": f"Use {token}"}, "a GitHub token"),
        ("store_memory", STORE | {"citations": "src/gone.py:1"}, "src/gone.py"),
        ("store_memory", STORE | {"scope": "team"}, "repo, user, session"),
        ("recall_memories", {"since": "a while"}, "`since`: That is no time"),
        ("save_task_state", {"findings": []}, "nothing to save"),
        ("load_task_state", {"pointer": "../../config.toml"}, "load_task_state with no arguments"),
        ("recall_memories", {"limit": "many"}, "`limit` must be a whole number"),
        ("forget_memory", {"id": "abcd"}, "recall_memories shows them"),
    ):
        said = agent.call(tool, **arguments)
        assert (said[:5], words in said, token in said) == ("ERROR", True, False), said
    assert repo.lore.position() == 0


def test_a_call_may_name_another_worktree_of_this_repository_and_no_other_folder(repo, agent):
    there, other = repo.worktree("there"), repo.clone("other")
    there.edit("src/cart.py", "= 50", "= 80")
    raised = STORE | {"fact": FACT.replace("50", "80"), "worktree": "../shop-there"}
    assert agent.call("store_memory", **raised).startswith("Stored")
    assert (repo.facts(), there.facts()) == ([], [raised["fact"]])
    assert "Changed files: 1." in agent.call("review_changes", worktree=str(there.root))
    refused = [agent.call("recall_memories", worktree=each) for each in ("..", "../other", "x\0")]
    other.enable().git("config", "lorebus.repo", "another")
    refused.append(agent.call("recall_memories", worktree=str(other.root)))
    assert all("is not a worktree of this repository" in each for each in refused)


def test_a_writer_is_told_of_conflicts_and_of_a_memory_that_will_be_withheld(agent):
    agent.call("store_memory", **STORE)
    said = agent.call("store_memory", **STORE | {"fact": FACT.replace("50", "500")})
    assert all(part in said for part in ("conflicts", FACT, "withheld", "confirm_memory"))


def test_recall_is_bounded_but_one_long_memory_is_given_whole(repo, agent):
    long = "Deploy like so. " + "Then take the next careful step. " * 280 + "Done."
    drafts = [Draft(f"Rule r{n}: {'be careful ' * 40}") for n in range(60)]
    list(repo.lore.remember_each([*drafts, Draft(long)], dedupe=False))
    many = agent.call("recall_memories", query="rule", limit="50")
    assert (len(many.encode()) < 8_000, "more. Raise the limit" in many) == (True, True)
    assert long in agent.call("recall_memories", query="deploy", limit=1)


def test_where_init_was_not_run_the_tools_refuse(repo):
    repo.lore.remember(FACT, citations=CITE)
    with wire(repo) as agent:
        assert "instructions" not in agent.opened["result"]
        for said in (agent.call("recall_memories"), agent.call("store_memory", fact="Another.")):
            assert said.startswith("ERROR Memory is not enabled")
    assert repo.lore.position() == 1


def test_a_git_that_reads_its_input_cannot_eat_a_request(lone_repo, tmp_path):
    stub = tmp_path / "bin/git"
    stub.parent.mkdir()
    stub.write_text(f'#!/bin/sh\ncat | PATH="{lone_repo.env["PATH"]}" git "$@"\n')
    stub.chmod(0o755)
    with wire(lone_repo.enable(), PATH=f"{stub.parent}:{lone_repo.env['PATH']}") as agent:
        assert agent.call("store_memory", **STORE).startswith("Stored")
        assert FACT in agent.call("recall_memories", query="cart")
        stop_node(lone_repo.home)
    assert not node_of(lone_repo.home).is_running()


def test_a_node_that_cannot_start_is_explained_in_the_protocol(lone_repo):
    with wire(lone_repo.enable(), LOREBUS_NATS_SERVER="/none") as agent:
        assert "LOREBUS_NATS_SERVER" in agent.opened["error"]["message"]
