import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebus import Refused
from lorebus.features.imports import json_stores
from lorebus.features.imports.export import exported_in, page_of
from lorebus.features.imports.instructions.documents import document_of
from lorebus.features.imports.sources import Source, items_in
from lorebus.memory.export_format import Exported
from tests.support.properties import examples

CLEAN = "---\napplyTo: web/**, *.{ts,tsx}\n---\n# Café\n\n- Use tabs.\n- Prices are\n  in cents.\n"
SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "ansi": CLEAN.encode("cp1252"),
    "curly quotes": CLEAN.replace("web/**, *.{ts,tsx}", "“web/**, *.{ts,tsx}”").encode(),
    "bare list": CLEAN.replace("web/**, *.{ts,tsx}", "[web/**, *.{ts,tsx}]").encode(),
    **{b: CLEAN.replace("\n- ", f"\n{b} ").encode() for b in ("*", "+", "•", "–", "1.", "1)")},
}


def facts(text):
    return [rule.fact for rule in document_of("AGENTS.md", text.encode()).rules]


@pytest.mark.parametrize("form", SAVED_AS)
def test_instructions_as_people_save_them_read_like_clean_ones(form):
    document = document_of("a.instructions.md", SAVED_AS[form])
    assert document.globs == ("web/**", "*.{ts,tsx}")
    assert [(r.subject, r.fact, r.start, r.end) for r in document.rules] == [
        ("Café", "Use tabs.", 6, 6),
        ("Café", "Prices are in cents.", 7, 8),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("---\na: 1\n---\n---\nglobs: x\n---\nUse tabs.", ["Use tabs."]),
        ("---\nUse tabs.\n\n---\nUse cents.", ["Use tabs.", "Use cents."]),
        ("- [ ] tidy\n- [Setup](#setup)\n\n> [!NOTE]\n\n![logo](a.png)", []),
        ("<rules>\n- Use tabs.\n</rules>", ["Use tabs."]),
        ("Keep `<!--` and `**x**` in src/**/a/**.", ["Keep `<!--` and `**x**` in src/**/a/**."]),
        ("## Never\n### Git\n- Force-push to main.", ["Never: Force-push to main."]),
        ("## Do's and Don'ts\n- Use tabs.", ["Use tabs."]),
        ("To release:\n1. Tag it.\n2. Push it.", ["To release:\n1. Tag it.\n2. Push it."]),
        ("## Stack\n- React\n- Node 22", ["Stack: React; Node 22"]),
        ("## Test\n```sh\nmake test\n```", ["Test: `make test`"]),
        ("## Setup\n1. Run:\n```\nmake\n```\n2. Go.", ["Setup:\n1. Run:\n  `make`\n2. Go."]),
        ("Use [uv](https://example.com/uv).", ["Use uv (https://example.com/uv)."]),
        ("Be brief. Avoid:\n- Long names.", ["Be brief.", "Avoid: Long names."]),
    ],
)
def test_each_rule_makes_sense_alone(text, expected):
    assert facts(text) == expected


def test_a_rule_with_a_secret_is_kept_nowhere():
    document = document_of("AGENTS.md", f"- Use ghp_{'a1B2c3D4e5F6' * 3}.\n- Use tabs.".encode())
    assert "ghp_" not in repr(document)
    assert ([r.start for r in document.rules], [line for line, _ in document.faults]) == ([2], [1])


def drafts(path, data):
    return [each.content for each in items_in(Source(path, Path(path)), data)]


def test_what_is_about_the_user_has_the_users_scope():
    topic = b"---\nname: tone\ntype: user\n---\nPrefers short answers.\n"
    assert drafts("memory/tone.md", topic)[0].scope == "user"
    assert drafts("x/memory-tool/memories/me.md", b"- Likes tabs.")[0].scope == "user"
    assert drafts("x/memory-tool/memories/repo/me.md", b"- Uses tabs.")[0].scope == "repo"


def zipped(name, data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


def test_an_archive_is_read_within_a_limit(monkeypatch):
    row = {"id": "1", "content": "CI builds on Node 22"}
    whole = zipped("export/memories.json", json.dumps({"memories": [row]}))
    lines = zipped("memories.jsonl.gz", gzip.compress(json.dumps(row).encode()))
    assert [drafts("a.zip", each)[0].fact for each in (whole, lines)] == [row["content"]] * 2
    with pytest.raises(Refused, match="damaged"):
        drafts("a.zip", whole[:60])
    monkeypatch.setattr(json_stores, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(Refused, match="unpacks to over"):
        drafts("a.zip", zipped("memories.jsonl.gz", gzip.compress(b" " * 20_000)))


TEXT = st.text("a :#'\"\\\n\t-é\x85\u2028", max_size=12) | st.sampled_from(
    ["no", "1e3", "a: b", "---", "x\n---\nid: y", "[a]"]
)


@settings(max_examples=examples(60))
@given(TEXT, TEXT, TEXT)
def test_a_page_reads_back_as_it_was_written(fact, subject, note):
    said = {"fact": f"a{fact}z", "subject": subject, "notes": (note,), "tags": (subject,)}
    row = Exported(id="1e5", author="a", agent="b", created_at=datetime.now(UTC), **said)
    assert exported_in(page_of(row)) == row


@pytest.mark.parametrize("language", ["", "json", "jsonl"])
def test_rows_that_were_copied_with_their_fence_are_read(language):
    text = f'```{language}\n{{"fact": "Use tabs."}}\n```\n'
    assert [each.fact for each in drafts("a.jsonl", text.encode())] == ["Use tabs."]
