"""The command's forms of a result."""

import csv
import io
import json
import os
import re
import subprocess

import duckdb
import pytest

from lorebus import Rows
from lorebus_services.cli.tables import table
from lorebus_services.projector.sql import queries
from tests.features.sql.histories import LIMITS
from tests.support.paths import ROOT
from tests.support.repos import CITE, FACT, LOREBUS


def result_of(query):
    with duckdb.connect() as db:
        columns, types, rows = queries.table(db.execute("SET TimeZone = 'UTC'"), query, (), LIMITS)
    rows = [dict(zip(columns, row, strict=True)) for row in rows]
    return Rows(columns=columns, types=types, rows=rows)


def cells(result):
    return list(csv.reader(io.StringIO(result.as_csv(), newline="")))


FORMS = {
    "-1.50::DECIMAL(4, 2)": (-1.5, "-1.50"),
    "-3": (-3, "-3"),
    "(2 ** 100)::HUGEINT": (2**100, str(2**100)),
    "'nan'::DOUBLE": ("NaN", "NaN"),
    "'-inf'::DOUBLE": ("-Infinity", "'-Infinity"),
    "TIMESTAMPTZ '2027-01-31 10:00:00+01'": ("2027-01-31T09:00:00Z",) * 2,
    "TIMESTAMP '2027-01-31 09:00:00.5'": ("2027-01-31T09:00:00.500000Z",) * 2,
    "DATE '2027-01-31'": ("2027-01-31",) * 2,
    "INTERVAL '51 hours 10 seconds'": ("P2DT3H10S",) * 2,
    "INTERVAL 0 DAY": ("PT0S",) * 2,
    r"'ab\x00'::BLOB": (r"ab\x00",) * 2,
    "{'a': [1.5, NULL], 'b': true}": (
        {"a": [1.5, None], "b": True},
        '{"a": [1.5, null], "b": true}',
    ),
    "MAP {DATE '2027-01-31': 'é'}": ({"2027-01-31": "é"}, '{"2027-01-31": "é"}'),
    "NULL": (None, ""),
}


def test_each_kind_of_value_has_its_form():
    result = result_of(f"SELECT {', '.join(FORMS)}")
    shown = zip(result.as_json()["rows"][0].values(), cells(result)[1], strict=True)
    assert list(shown) == list(FORMS.values())


def test_every_type_that_duckdb_has_can_be_shown():
    result = result_of("FROM test_all_types()")
    assert len(json.loads(json.dumps(result.as_json(), allow_nan=False))["rows"]) == 3
    assert [len(each) for each in cells(result)] == [len(result.columns)] * 4
    assert len(list(table(result.columns, result.rows))) == 5


def test_columns_of_one_name_are_all_kept():
    assert result_of("SELECT 1 a, 2 a, 3 a_1").rows == [{"a": 1, "a_2": 2, "a_1": 3}]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t1", "\r=1", "＝1"])
def test_no_text_is_a_formula_to_a_spreadsheet(text):
    result = Rows(columns=[text], types=["VARCHAR"], rows=[{text: text}, {text: "a;=1"}])
    assert cells(result) == [[f"'{text}"], [f"'{text}"], ["a;'=1"]]


def test_a_terminal_obeys_no_value():
    lines = list(table(["a"], [{"a": "\x1b[2J\nb"}]))
    assert lines[2:] == [r"\x1b[2J\nb"]


@pytest.mark.parametrize(
    "options", ["table", "csv", "json", "csv -o /dev/stdout", "json -o /dev/stdout"]
)
def test_no_format_passes_control_characters_to_a_terminal(repo, options):
    query = "SELECT chr(27) || '[2J' || chr(155) || chr(8238) || 'end' AS \"\x1b]0;\""
    ours, theirs = os.openpty()
    command = [LOREBUS, "sql", query, "--format", *options.split()]
    subprocess.run(command, cwd=repo.root, env=repo.env | {"NO_COLOR": "1"}, stdout=theirs)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"end" in shown
    assert not set(shown.decode()) & set("\x1b\x9b\u202e")


def test_the_command_reads_and_writes_files_and_streams(repo):
    repo.lore.remember(FACT, citations=CITE)
    query = "SELECT fact, $mark AS mark\r\nFROM valid_memories; -- é\r\n"
    (repo.root / "query.sql").write_bytes(query.encode("utf-16"))
    expected = [{"fact": FACT, "mark": "é"}]
    assert repo.ask("sql", "--param", "mark=é", stdin=query)["rows"] == expected
    for name in ("out.csv", "out.parquet"):
        assert repo.ask("sql", "-f", "query.sql", "--param=mark=é", "-o", name)["row_count"] == 1
        assert duckdb.sql(f"FROM '{repo.root / name}'").fetchall() == [(FACT, "é")]
    assert "syntax error" in repo.ask("sql", "SELEC 1", status=1)["error"]
    assert re.search(r"Memories +1 active", repo.run("stats").stdout)


def test_the_python_example_runs(repo, monkeypatch, capsys):
    repo.lore.remember(FACT, citations=CITE)
    page = (ROOT / "docs/sql.md").read_text()
    monkeypatch.chdir(repo.root)
    monkeypatch.setenv("LOREBUS_HOME", str(repo.home.root))
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    assert FACT in capsys.readouterr().out
    assert [(repo.root / each).exists() for each in ("told.parquet", "first.duckdb")] == [True] * 2
