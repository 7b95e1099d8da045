"""The documented queries and views, on a history whose answers are known."""

import re
import secrets
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
from msgspec.structs import replace

from lorebus import BlockingLore, Refused
from lorebus.domain.events import BriefingGiven, ConflictRaised
from lorebus.domain.ids import conflict_id
from lorebus.features.sql.job import VIEWS
from lorebus_services.agents.dialects import agent_of
from tests.features.sql.histories import record, rows, sandbox, snapshots
from tests.support import events
from tests.support.paths import ROOT

DOCS = ROOT / "docs"
PAGE = (DOCS / "sql.md").read_text()
QUERIES = dict(re.findall(r"^### (.*?)\n.*?```sql\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(25)
NAME = f"example.com/{secrets.token_hex(6)}/shop"
CODEX = agent_of("codex")
OLD, NEW, TAX, NO_TAX = "Carts hold 50.", "Carts hold 80.", "Prices include tax.", "They do not."


def day(number):
    return START + timedelta(number)


def history():
    first, second = {"agent": CODEX, "session": "s1"}, {"agent": "gemini", "session": "s2"}
    on_main = {"default_commit": "a" * 40, "agent": "claude"}
    failed = {"holds": False, "follows": "a" * 40, "default_commit": "b" * 40, "revision_id": "m1"}
    briefing = BriefingGiven(id="b1", at=START, repo=NAME, memory_ids=("m1", "m2"), **first)
    log = [
        ("ann", 0, events.created("m1", OLD, citations=events.cite("cart.py"), **on_main)),
        ("bob", 1, events.created("m2", TAX, citations=events.cite("tax.py"), **on_main)),
        ("bob", 2, briefing),
        ("bob", 2.5, events.verified("u1", "used", revision_id="m1", **first)),
        ("ci", 4, events.verified("k1", "checked", **failed)),
        ("cy", 4.25, events.corrected("r2", NEW, citations=events.cite("cart.py"), **on_main)),
        ("bob", 10, replace(briefing, id="b2", memory_ids=("m1",), **second)),
        ("bob", 11, events.verified("u2", "used", **second)),
        ("bob", 12, events.verified("u3", "used", revision_id="r2", agent="gemini")),
        ("cy", 13, events.created("m3", NO_TAX)),
        ("cy", 14, events.paired(ConflictRaised, "c1", "m3", "m2", reason="denial")),
        ("cy", 15, events.forgotten("f1", "m2")),
        ("cy", 16, events.undone("x1", ("f1",))),
    ]
    return [(who, day(on), replace(event, at=day(on))) for who, on, event in log]


ANSWERS = {
    "Who taught the agents this, and when did it stop being true?": [
        ("m1", 2, NEW, "cy", "claude", day(4.25), None, None, None),
        ("m1", 1, OLD, "ann", "claude", day(0), day(4), day(4.25), "cy"),
    ],
    "What was an agent told on a day?": [
        (day(2), "s1", "briefing", "m1", OLD),
        (day(2), "s1", "briefing", "m2", TAX),
        (day(2.5), "s1", "recall", "m1", OLD),
    ],
    "Which sessions were the latest?": [
        ("s2", "gemini", "bob", day(10), 2),
        ("s1", CODEX, "bob", day(2), 2),
    ],
    "What was one session told?": [
        (day(10), "briefing", "m1", NEW, "cy"),
        (day(11), "recall", "m1", NEW, "cy"),
    ],
    "Which memories are used most?": [("m1", 3, NEW), ("m2", 0, TAX), ("m3", 0, NO_TAX)],
    "Who learns from whom?": [
        ("bob", "gemini", "cy", "claude", 2),
        ("bob", CODEX, "ann", "claude", 1),
    ],
    "What goes stale fastest?": [(NAME, "cart.py", 2, 1, 4.0)],
    "How long does a correction take?": [(f"{day(4):%Y-%m}", 1, 6.0, 6.0)],
    "Which conflicts are open?": [(conflict_id("m2", "m3"), day(14), "denial", TAX, NO_TAX)],
    "What expires this week?": [("m2", day(29), 0, TAX)],
}


@pytest.fixture(scope="module")
def lore(shared_home, tmp_path_factory):
    with BlockingLore(tmp_path_factory.mktemp("nowhere"), repo=NAME, home=shared_home.root) as lore:
        lore.position()
        record(shared_home, NAME, history())
        yield lore


@pytest.fixture(scope="module")
def db(lore, shared_home):
    return sandbox(snapshots(shared_home, NAME))


def parameters_of(query):
    given = {"words": "CARTS", "agent": "codex", "day": f"{day(2):%F}", "session": "s2"}
    return {name: value for name, value in given.items() if f"${name}" in query}


@pytest.mark.parametrize("title", QUERIES)
def test_each_documented_query_gives_the_right_answer(db, title):
    assert rows(db, QUERIES[title], **parameters_of(QUERIES[title])) == ANSWERS[title]


def test_every_column_of_every_view_is_documented(db):
    sections = re.split(r"^## `(\w+)`", (DOCS / "views.md").read_text(), flags=re.MULTILINE)[1:]
    documented = {
        view: re.findall(r"^\| `(\w+)` \| (\S+) \| .", text.replace("STAMPTZ", "TZ"), re.MULTILINE)
        for view, text in zip(sections[::2], sections[1::2], strict=True)
    }
    described = {
        view: [
            (name, kind.replace("STAMP WITH TIME ZONE", "TZ"))
            for name, kind, *_ in rows(db, f"DESCRIBE {view}")
        ]
        for (view,) in rows(db, "SHOW TABLES")
    }
    assert documented | {"valid_memories": documented["memories"]} == described


def test_an_undone_event_stays_and_is_marked(db):
    assert rows(db, "SELECT id FROM events WHERE undone") == [("f1",)]


def test_stats_sum_it_up(lore):
    stats = lore.stats()
    assert (stats.repos, stats.memories, stats.uses, stats.sessions) == (
        [NAME],
        {"active": 3},
        3,
        2,
    )
    assert (sum(stats.events.values()), stats.open_conflicts) == (12, 1)
    assert (stats.corrected_after_stale, stats.median_hours_to_correction) == (1, 6.0)
    assert [(each["id"], each["uses"]) for each in stats.most_used] == [("m1", 3)]
    assert [tuple(each.values()) for each in stats.learning] == ANSWERS["Who learns from whom?"]
    assert stats.stalest_files == [
        {"repo": NAME, "path": "cart.py", "went_stale": 1, "median_days": 4.0}
    ]
    assert (stats.expiring_this_week, [each["id"] for each in stats.expiring]) == (1, ["m2"])


def test_a_snapshot_answers_the_same_without_lorebus(lore, tmp_path):
    lore.snapshot(tmp_path / "it's.duckdb")
    with duckdb.connect(tmp_path / "it's.duckdb", read_only=True) as plain:
        plain.execute("SET TimeZone = 'UTC'")
        assert {name for (name,) in rows(plain, "SELECT table_name FROM duckdb_tables()")} == {
            *VIEWS
        }
        assert {t: rows(plain, q, **parameters_of(q)) for t, q in QUERIES.items()} == ANSWERS
    written = lore.snapshot(tmp_path / "tables", as_of=day(4))
    stale = f"SELECT fact FROM '{tmp_path}/tables/memories.parquet' WHERE status = 'stale'"
    assert (written.tables["events"], duckdb.sql(stale).fetchall()) == (5, [(OLD,)])
    with pytest.raises(Refused, match="exists already"):
        lore.snapshot(tmp_path / "tables")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["it's.duckdb", "tables"]
