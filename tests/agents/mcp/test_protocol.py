"""What the official client never sends. tests/agents/mcp/test_mcp.py has what it does."""

import json

import pytest
from mcp_types import DiscoverResult, InitializeResult
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from lorebus_services.agents.mcp import protocol


def stateless(version):
    return {"_meta": {"io.modelcontextprotocol/protocolVersion": version}}


@pytest.fixture
def exchange(repo):
    def exchange(*requests, before=""):
        lines = (
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
            for number, (method, params) in enumerate(requests)
        )
        said = repo.enable().run("mcp", stdin=before + "\n".join(lines)).stdout
        return {each["id"]: each for each in map(json.loads, said.splitlines())}

    return exchange


def test_each_version_that_the_sdk_knows_is_spoken(exchange):
    assert protocol.HANDSHAKE_VERSIONS == HANDSHAKE_PROTOCOL_VERSIONS
    assert protocol.STATELESS_VERSIONS == MODERN_PROTOCOL_VERSIONS
    answers = exchange(
        ("initialize", {"protocolVersion": "2024-11-05"}),
        ("initialize", {"protocolVersion": "1999"}),
        ("server/discover", stateless("2026-07-28")),
        ("tools/list", stateless("2099")),
    )
    agreed = [InitializeResult(**answers[n]["result"]).protocol_version for n in (0, 1)]
    assert agreed == ["2024-11-05", "2025-11-25"]
    assert DiscoverResult(**answers[2]["result"]).supported_versions == ["2026-07-28"]
    assert answers[3]["error"]["data"] == {"supported": ["2026-07-28"], "requested": "2099"}


@pytest.mark.parametrize("era", [{}, stateless("2026-07-28")], ids=["handshake", "stateless"])
def test_an_unknown_tool_or_cursor_is_an_error_of_the_protocol(exchange, era):
    answers = exchange(
        ("tools/call", {"name": "recall"} | era),
        ("tools/list", {"cursor": "2"} | era),
        ("prompts/list", {"cursor": ""} | era),
    )
    assert [answers[each]["error"]["code"] for each in range(3)] == [-32602] * 3
    assert "recall_memories" in answers[0]["error"]["message"]


def test_no_tool_reaches_the_open_world_and_only_forgetting_is_destructive(exchange):
    tools = exchange(("tools/list", {}))[0]["result"]["tools"]
    hints = {tool["name"]: tool["annotations"] for tool in tools}
    assert {each["openWorldHint"] for each in hints.values()} == {False}
    writing = {name: each for name, each in hints.items() if not each.get("readOnlyHint")}
    assert [name for name, each in writing.items() if each["destructiveHint"]] == ["forget_memory"]


def test_a_bad_message_gets_an_error_and_the_session_goes_on(exchange):
    answers = exchange(
        ("resources/list", {}),
        ("tools/call", {"name": "recall_memories", "arguments": []}),
        ("tools/call", 7),
        ("ping", None),
        before='{"cut\n{"method": "notifications/cancelled", "params": []}\n',
    )
    codes = [answers[each].get("error", {}).get("code") for each in (None, 0, 1, 2, 3)]
    assert codes == [-32700, -32601, -32602, -32602, None]
