"""A convention's pattern is enforced in new lines, and goes wherever its memory goes."""

import pytest

from lorebus import Refused
from lorebus.language.patterns import Pattern
from tests.agents.payloads import Agent
from tests.support import plain_nats
from tests.support.mcp_client import wire

FACT, WHY, PRINT = "Log, and never print.", "Output goes to the journal.", r"\bprint\("
OLD = 'def greet():\n    print("hi")\n\n\ndef leave():\n    pass\n'


@pytest.fixture
def shop(repo):
    repo.commit({"src/old.py": OLD, "tests/a.py": "print(1)\n"})
    repo.stored = repo.lore.remember(FACT, reason=WHY, forbid=PRINT, paths=["src/**", "!src/cli/"])
    return repo


def found(repo, **options):
    return [(f.rule, f.path, f.line) for f in repo.lore.review(**options).findings]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        *((each, "nearly every line") for each in (".", ".*", r"\w+", "^", "x?", "e", r"\s")),
        *((each, "cannot be run") for each in ("print(", r"(a)\1", "(?<!x)y", "(a{999}){999}")),
        *((each, "line break") for each in ("a\nb", r"except:\n\s+pass")),
        (r"\bкэш\b", "only the letters"),
    ],
)
def test_a_pattern_that_is_no_use_is_refused(expression, words):
    with pytest.raises(Refused, match=words):
        Pattern(expression)


@pytest.mark.parametrize(
    ("expression", "numbers"),
    [
        ("^(a+)+$", [2]),
        (r"\Aaa\z", [2]),
        (" $", [3]),
        ("(?i)größe", [3]),
        (r"!\s+aa", []),
        (r"G[^\n]+E", [3]),
    ],
)
def test_a_pattern_matches_single_lines_and_never_runs_away(expression, numbers):
    assert list(Pattern(expression).matches(["a" * 100_000 + "!", "aa", "GRÖßE "])) == numbers


def test_only_new_lines_in_covered_files_are_errors(shop):
    assert shop.stored.matching_lines == 1
    shop.write({"src/old.py": OLD.replace('print("hi")', 'if ok:\n        print("hi")')})
    shop.write({"tests/b.py": "print(2)\n", "src/cli/main.py": "print(3)\n"})
    assert found(shop) == []
    shop.write({"src/old.py": "", "src/moved.py": OLD})
    assert found(shop) == []
    shop.write({"src/old.py": f'print("hi")\n{OLD}', "src/moved.py": "x = 1\r\nprint(x)\r\n"})
    expected = [("forbidden-pattern", "src/moved.py", 2), ("forbidden-pattern", "src/old.py", 1)]
    assert found(shop) == expected
    said = " ".join(shop.run("review", status=1).stdout.split())
    assert all(part in said for part in (FACT, WHY, "`print(x)`"))
    shop.commit({".lorebus/memories.jsonl": shop.lore.export().decode()})
    assert found(shop, range="HEAD", memories=shop.root / ".lorebus/memories.jsonl") == expected
    assert found(shop) == []


def test_a_requoted_line_is_old_and_a_file_that_comes_under_the_globs_is_new(shop):
    shop.edit("src/old.py", '"hi"', "'hi'")
    shop.git("mv", "tests/a.py", "src/a.py")
    assert found(shop) == [("forbidden-pattern", "src/a.py", 1)]


def test_storing_refuses_what_most_lines_match_and_warns_of_globs_that_cover_nothing(repo):
    repo.commit({"table.csv": "7;7;7\n" * 30})
    with pytest.raises(Refused, match="30 of the 30 lines"):
        repo.lore.remember("No semicolons.", forbid=";", paths=["*.csv"])
    with pytest.raises(Refused, match="scope `repo`"):
        repo.lore.remember("No tabs.", forbid="\t", scope="user")
    assert "cover no file" in repo.lore.remember("No tabs.", forbid="\t", paths=["lib/"]).warning


def test_the_pattern_goes_wherever_its_memory_goes(shop, tmp_path):
    lore, memory_id, paths = shop.lore, shop.stored.id, ["src/**", "!src/cli/"]
    assert lore.remember(FACT, paths=paths).outcome == "reinforced"
    lore.correct(memory_id, "Use the logger, and never print.")
    assert (lore.get(memory_id).forbid, lore.get(memory_id).expires_at) == (PRINT, None)
    assert f"Forbids {PRINT}" in shop.run("show", memory_id).stdout
    assert lore.sql("SELECT forbid FROM memories WHERE expires_at IS NULL").rows == [
        {"forbid": PRINT}
    ]
    again = lore.remember("Use the logger, and never print.", paths=paths, forbid="print ")
    assert (again.id, PRINT in again.warning) == (memory_id, True)
    (tmp_path / "all.jsonl").write_bytes(lore.export()), lore.export_markdown(tmp_path / "pages")
    for name in ("all.jsonl", "pages"):
        other = shop.open(repo=f"{lore.repo}-{name}")
        list(other.import_files([tmp_path / name]))
        assert [each.forbid for each in other.list()] == ["print "]
    lore.correct(memory_id, FACT, forbid="")
    assert lore.get(memory_id).forbid == ""


def test_other_words_with_another_pattern_lose_neither(repo):
    repo.lore.remember("Never print to the console.", forbid=PRINT)
    repo.lore.remember("Do not ever print to the console.", forbid=r"console\.log")
    assert [each.forbid for each in repo.lore.list()] == [PRINT, r"console\.log"]


def test_a_convention_outlasts_the_last_use_of_the_name_that_it_forbids(repo):
    repo.lore.remember("Never call total_cents.", forbid=r"total_cents\(")
    repo.edit("src/cart.py", "total_cents", "total"), repo.commit()
    repo.write({"new.py": "total_cents([])\n"})
    assert found(repo) == [("forbidden-pattern", "new.py", 1)]
    repo.write({"new.py": ""})
    assert repo.verdicts() == ["uncited"]


def test_a_pattern_from_the_bus_that_cannot_be_run_is_named_and_not_enforced(repo):
    repo.lore.list()
    plain_nats.publish(repo, plain_nats.event(repo, fact=FACT, forbid="(?=print)"))
    repo.write({"new.py": "print(1)\n"})
    (finding,) = repo.lore.review().findings
    assert (finding.level, "not enforced" in finding.message) == ("note", True)


def test_an_agent_stores_a_pattern_and_is_told_once_of_each_line_that_it_writes(repo):
    repo.commit({"src/old.py": OLD})
    with wire(repo.enable()) as tools:
        said = tools.call("store_memory", fact=FACT, reason=WHY, forbid=PRINT, paths=["src/**"])
    assert "matches 1 line today" in said
    agent = Agent(repo)
    agent.start()
    said = agent.edit("src/old.py", "pass", 'print("bye")')
    assert all(part in said for part in (FACT, WHY, "src/old.py:6 (forbidden-pattern)"))
    assert "old.py:2" not in said
    assert "forbidden" not in agent.edit("src/old.py", "def greet", "import os\ndef greet")
    repo.write({"src/made.py": "print(0)\n"})
    assert "src/made.py:1 (forbidden-pattern)" in agent.tool("Bash", {"command": "make generate"})
