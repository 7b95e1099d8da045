"""Inputs that once crashed a parser, or took it time or memory out of proportion."""

import json
from pathlib import Path

import pytest

from lorebus import Refused
from lorebus.checkout.remotes import normalise_remote
from lorebus.features.imports.frontmatter import split_frontmatter
from lorebus.features.imports.instructions.documents import document_of
from lorebus.features.imports.markdown import Markdown
from lorebus.features.imports.note_stores import without_pointers
from lorebus.features.imports.passages import passages_in
from lorebus.features.imports.source_text import text_of
from lorebus.features.imports.sources import Source, items_in
from lorebus.features.review.learning.patches import read_patch
from lorebus.limits import MAX_FACT_CHARS
from lorebus_services.agents.hooks.payloads import context_for, read_hook_call
from lorebus_services.agents.mcp.tools import TOOLS, read_arguments
from tests.checkout.test_citations import parse


def imported(name, text):
    return [item.content for item in items_in(Source(name, Path(name)), text.encode())]


def signal_of(client="claude", event="PostToolUse", **fields):
    return read_hook_call(client, event, json.dumps(fields).encode(), "/shop")


@pytest.mark.parametrize("speech", ['user: "a" and ', "user: a\r", "user: “a\n- "])
def test_thousands_of_quotations_are_refused(speech):
    assert parse(speech * 50).notes
    with pytest.raises(Refused, match="quote the user over 50 times"):
        parse(speech * 7_000)


@pytest.mark.parametrize("password", ["a]b/c", "a]:22/c", "/abc", "#abc", "12/abc", "12?abc"])
def test_a_password_that_begins_like_a_port_stays_out_of_the_name(password):
    address = f"https://pat:{password}@git.example.com/team/app.git"
    assert normalise_remote(address) == "git.example.com/team/app"


@pytest.mark.parametrize("host", ["gitea", "git.example.com", "[::1]"])
def test_a_port_before_a_path_with_an_at_sign_is_still_a_port(host):
    assert normalise_remote(f"https://{host}:3000/team@v2.1/app") == f"{host}/team@v2.1/app"


def patch(path, line="1"):
    return f'diff --git a b\n+++ "b/{path}"\n@@ -1 +{line} @@\n-x = 1\n+x = 2\n'.encode()


@pytest.mark.parametrize(
    ("quoted", "path"),
    [(r"caf\303\251\t\"\\n.py", 'café\t"\\n.py'), (r"\N\777.py", r"\N\777.py"), ("a\\", "a\\")],
)
def test_only_the_escapes_that_git_writes_are_undone(quoted, path):
    assert [edit.path for edit in read_patch(patch(quoted)).edits] == [path]


def test_a_hunk_at_an_impossible_line_is_passed_over():
    assert read_patch(patch("a.py", line="9" * 5_000)).edits == []


def test_a_long_run_of_carriage_returns_is_so_many_lines():
    assert text_of(b"a\r\r\nb" + b"\r" * 300_000 + b"c") == "a\nb" + "\n" * 300_000 + "c"


@pytest.mark.parametrize(
    ("written", "glob"),
    [(r"\ud83d\ude00/*", "😀/*"), (r"\ud800/*", "\ufffd/*"), (r"\UFFFFFFFF", r"\UFFFFFFFF")],
)
def test_any_escape_in_frontmatter_gives_text(written, glob):
    document = document_of("AGENTS.md", f'---\nglobs: "{written}"\n---\nRound once.'.encode())
    assert document.globs == (glob,)


@pytest.mark.parametrize("value", ["[&a [x, x], &b [*a, *a], [*b, *b]]", "[" * 300 + "]" * 300])
def test_frontmatter_with_aliases_or_deep_brackets_stays_text(value):
    assert split_frontmatter(f"---\nsync: {value}\n---\n")[0] == {"sync": value}


def test_the_first_of_many_blocks_to_give_a_value_decides():
    blocks = "".join(f"---\nkey{n}: a\nname: {n or ''}\n---\n" for n in range(300))
    fields = split_frontmatter(blocks)[0]
    assert (len(fields), fields["name"]) == (301, "1")


@pytest.mark.parametrize(
    ("head", "line"), [("{}:\n\n", "- Do it now.\n"), ("|{}|\n|-|\n", "|b|\n")]
)
def test_a_huge_lead_is_not_copied_whole_and_its_statements_stay_too_long(head, line):
    markdown = Markdown(head.format("a" * 50_000) + line * 100)
    lengths = [len(said.fact) for said in passages_in(markdown)]
    assert len(lengths) == 100
    assert all(MAX_FACT_CHARS < each < 2 * MAX_FACT_CHARS for each in lengths)


@pytest.mark.parametrize(
    "text", ["<a1>\n" * 5_000 + "A.", "- " * 5_000 + "A.", "> " * 5_000 + "A."]
)
def test_what_is_nested_too_deeply_is_refused(text):
    ((_, why),) = document_of("AGENTS.md", text.encode()).faults
    assert "nested too deeply" in why


def test_a_long_lead_over_thousands_of_items_is_refused():
    with pytest.raises(Refused, match="repeat a long heading or lead"):
        imported("MEMORY.md", "a" * 9_000 + ":\n" + "- Do it now.\n" * 5_000)


def test_a_link_that_is_never_closed_is_no_pointer():
    line = "- [a](" + ".md" * 100_000
    assert without_pointers(f"{line}\n- [b](b.md#top)") == (f"{line}\n", [(2, "b.md")])


def test_a_null_character_late_in_a_note_is_dropped_from_its_reason():
    (draft,) = imported("tax.md", f"---\ntype: user\n---\n{'a' * 5_000}\n\nWhy: \x007\x00 cents")
    assert draft.reason == "7 cents"


def test_an_entity_with_a_huge_name_is_one_fault():
    entity = {"name": "a" * 200_000, "observations": ["b"] * 100}
    assert imported("memory.jsonl", json.dumps(entity)) == [
        "The entity's name has over 1,000 characters. Shorten it."
    ]


def test_a_row_with_a_long_run_of_spaces_is_read():
    text = '{"fact":' + " " * 300_000 + '"A."}\n{"fact": "B."}'
    assert [draft.fact for draft in imported("a.jsonl", text)] == ["A.", "B."]


@pytest.mark.parametrize("path", ["a\0b", "a\ud800b"])
def test_a_path_that_no_file_can_have_is_left_out_of_a_hook(path):
    given = {"paths": [path, "a.py"]}
    signal = signal_of(cwd=path, transcript_path=path, tool_name="Edit", tool_input=given)
    assert (signal.folder, signal.transcript) == (Path("/shop"), "")
    assert signal.touched.paths == (Path("/shop/a.py"),)


def test_half_a_character_in_an_events_name_does_not_cost_the_answer():
    signal = signal_of("copilot", "postToolUse", hook_event_name="Post\ud800")
    assert json.loads(context_for(signal, "Cents."))["additionalContext"] == "Cents."


def test_half_a_character_for_a_number_is_refused():
    with pytest.raises(Refused, match="`limit` must be a whole number"):
        read_arguments(TOOLS["recall_memories"], {"limit": "\ud800"})


@pytest.mark.parametrize("field", ["fact", "author", "created_at"])
def test_an_exported_row_with_half_a_character_is_one_fault(field):
    row = {"id": "a" * 20, "fact": "A.", "author": "a", "agent": "a"}
    row |= {"created_at": "2027-01-01T00:00:00Z", field: "\ud800"}
    assert imported("a.jsonl", json.dumps(row)) == [
        r"The row holds half of a character, such as \ud800. Take that out."
    ]
