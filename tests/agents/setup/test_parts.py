"""Our entries go into other people's settings, and come out again, without a trace."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebus_services.agents.setup.clients import CLIENTS
from lorebus_services.agents.setup.json_document import parse
from lorebus_services.agents.setup.settings_files import LeftAlone
from tests.support.properties import examples

GEMINI, CODEX = CLIENTS["gemini"], CLIENTS["codex"].server
THEIRS = '{"matcher": "x", "hooks": [{"type": "command", "command": "lint // all"}]}'


def wired(text):
    return GEMINI.server.add(GEMINI.hooks.add(text))


def unwired(text):
    return GEMINI.server.remove(GEMINI.hooks.remove(text))


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"theme":"dark"}',
        '{\n\t"theme": "dark" // Easier at night.\n}\n',
        '// Ours.\r\n{\r\n    "theme": "dark", /* } */\r\n    // "old": 1\r\n}',
        "{\n  // Nothing yet.\n}\n",
        '{"//": "a", "//": "b", "name": "caf\\u00e9 ☕", "n": 1.50}',
        f'{{\n  "hooks": {{\n    "AfterTool": [\n      {THEIRS} // Keep.\n    ]\n  }}\n}}\n',
        f'{{"hooks": {{"on": true, "AfterTool": [{THEIRS},]}}, "mcpServers": {{"db": {{}}}}}}',
    ],
)
def test_adding_twice_is_adding_once_and_removing_restores_every_byte(text):
    once = wired(text)
    assert parse(once).value["mcpServers"]["lorebus"] == GEMINI.server.entry
    assert once.count('launch\\" hook gemini AfterTool') == 1
    assert wired(once) == once
    assert unwired(once) == text
    assert "\r" not in text or "\n" not in once.replace("\r\n", "")


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a/*"\\{},\n', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab/"), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=examples(30))
@given(st.dictionaries(st.text("xy"), VALUES, min_size=1), st.sampled_from([None, 0, 3, "\t"]))
def test_strict_json_stays_strict(value, indent):
    text = json.dumps(value, indent=indent)
    assert json.loads(wired(text)).items() >= value.items()
    assert unwired(wired(text)) == text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3: expected a comma"),
        ("<<<<<<< HEAD\n{}", "line 1: expected a value"),
        ("{} {}", "expected the end"),
        ("{/* open", "expected a name"),
        ("[" * 5000, "at most 100 levels"),
        ("[]", "its top level is not an object"),
        ('{"hooks": []}', '"hooks" is not an object'),
        ('{"hooks": {"AfterTool": {}}}', '"hooks.AfterTool" is not a list'),
        ('{"hooks": {}, "hooks": {}}', '"hooks" twice'),
        ('{"mcpServers": {"lorebus": {"command": "mine"}}}', "did not write"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_merged_is_refused_with_its_reason(text, reason):
    with pytest.raises(LeftAlone, match=reason):
        wired(text)


def test_an_old_command_is_replaced_in_its_place_and_what_the_user_added_stays():
    value = json.loads(wired(""))
    ours = value["hooks"]["AfterTool"][0]["hooks"]
    ours.append({"command": "theirs"})
    value["mcpServers"]["lorebus"]["trust"] = True
    current = json.dumps(value)
    value["hooks"]["Retired"] = value["hooks"]["AfterAgent"]
    value["hooks"]["SessionStart"] *= 2
    ours[0]["command"] += " --old"
    assert wired(json.dumps(value)) == current
    left = {"hooks": {"AfterTool": [{"hooks": [{"command": "theirs"}]}]}}
    assert json.loads(unwired(current)) == left


def test_removal_never_pulls_a_neighbour_into_a_comment():
    text = '{"mcpServers": { // Ours first.\n"lorebus": {"a": "lorebus/launch"}, "db": {}}}'
    assert parse(unwired(text)).value == {"mcpServers": {"db": {}}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x"',
        '# Mine.\nmodel = "x"  # Fast.\n',
        '[mcp_servers.db]\r\ncommand = "db"\r\n\r\n[tui]\r\n# Nothing.\r\n',
    ],
)
def test_toml_is_restored_to_the_byte(text):
    once = CODEX.add(text)
    assert tomllib.loads(once)["mcp_servers"]["lorebus"] == CODEX.entry
    assert (CODEX.add(once), CODEX.remove(once)) == (once, text)


def test_the_comment_above_the_next_toml_table_stays():
    approval = '\n[mcp_servers.lorebus.tools.store_memory]\napproval_mode = "approve"\n'
    theirs = '\n# The database.\n[mcp_servers.db]\ncommand = "db"\n'
    assert CODEX.remove(CODEX.add("") + approval + theirs) == theirs


@pytest.mark.parametrize(
    "text", ['mcp_servers = {db = {command = "db"}}\n', 'mcp_servers.db.command = "db"']
)
def test_other_spellings_of_toml_tables_merge_too(text):
    once = CODEX.add(text)
    assert tomllib.loads(once)["mcp_servers"] == {"db": {"command": "db"}, "lorebus": CODEX.entry}
    assert tomllib.loads(CODEX.remove(once)) == tomllib.loads(text)
