import json

import pytest

from lorebus import Draft
from lorebus.features.imports.sources import Source, items_in
from tests.support.repos import CITE, FACT

ROWS = [
    {"subject": "cart", "fact": FACT, "citations": [CITE], "reason": "Café orders fail."},
    {"fact": "Prices are in euros.", "citations": "src/cart.py:4"},
]
DRAFTS = [
    Draft(FACT, "cart", [CITE], "Café orders fail."),
    Draft("Prices are in euros.", citations="src/cart.py:4"),
]


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


CLEAN = lines(ROWS)
SAVED_AS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "files joined, each with a bom": b"".join(lines([row]).encode("utf-8-sig") for row in ROWS),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "blank lines": ("\n \n" + CLEAN.replace("\n", "\n\n")).encode(),
    "no last newline": CLEAN.strip().encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "ansi": CLEAN.encode("cp1252"),
    "other case": lines([{k.upper(): v for k, v in row.items()} for row in ROWS]).encode(),
    "nulls and extras": lines([{"reason": None, "team": {"a": 1}} | row for row in ROWS]).encode(),
    "an array": json.dumps(ROWS, indent=2).encode(),
    "indented": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
}


def read(tmp_path, data):
    return items_in(Source("rows.jsonl", tmp_path / "rows.jsonl"), data)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    assert [row.content for row in read(tmp_path, SAVED_AS[form])] == DRAFTS


def test_a_line_separator_in_a_fact_does_not_end_the_row(tmp_path):
    assert read(tmp_path, lines([{"fact": "a\u2028b"}]).encode())[0].content == Draft("a\u2028b")


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ('{"fact":"cut', "not JSON"),
        ("[1, 2]", "must be an object"),
        ('{"subject": "x"}', "no `fact`"),
        ('{"fact": 3}', "fact"),
        ('{"fact": "a", "Fact": "b"}', "twice"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_names_its_fault_and_stops_nothing(tmp_path, bad, words):
    first, *rest = read(tmp_path, f"{bad}\n{CLEAN}".encode())
    assert words in first.content
    assert [(row.line, row.content) for row in rest] == list(enumerate(DRAFTS, 2))


def test_a_file_of_another_kind_is_refused_in_one_line(repo):
    repo.write({"other.jsonl": lines([{"level": "info"}] * 58)})
    repo.lore.remember(FACT), repo.run("backup", "log.jsonl"), repo.run("backup", "log.gz")
    said = repo.run("import", "log.jsonl", "log.gz", "other.jsonl", status=1).stdout.splitlines()
    assert ["`lorebus restore`" in line for line in said] == [True, True, False, False]
    assert said[2].endswith("no `fact`. Add one. And 57 more like it.")


def test_import_reports_each_row_and_is_idempotent(repo):
    repo.write(
        {"rows.jsonl": CLEAN + "\n{oops\n" + lines([{"fact": "X.", "citations": "no.py:1"}])}
    )
    first, second = (repo.ask("import", "rows.jsonl", "gone.jsonl", status=1) for _ in range(2))
    assert [(each["path"], each["line"], each["outcome"]) for each in first["results"]] == [
        *(("rows.jsonl", 1, "created"), ("rows.jsonl", 2, "created")),
        *(("rows.jsonl", 4, "refused"), ("rows.jsonl", 5, "refused")),
        ("gone.jsonl", None, "refused"),
    ]
    assert [each["outcome"] for each in second["results"][:2]] == ["reinforced"] * 2
    assert len(repo.lore.list(all=True)) == 2


def test_without_dedupe_each_row_stays_a_memory_of_its_own(repo):
    assert (
        repo.run("import", "-", "--no-dedupe", stdin=CLEAN * 2).stdout
        == "Read 4 rows: 4 created.\n"
    )
    repo.lore.replay()
    assert repo.statuses() == ["active"] * 4
