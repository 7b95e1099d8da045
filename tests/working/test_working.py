"""Notes, tasks and outputs: private, masked, bounded, and gone in time."""

import io
import json
import stat
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from lorebus import Draft, Refused
from lorebus.base.home import Home
from lorebus.working import WorkingMemory, clean_text, outputs
from lorebus.working.storage import sweep

TOKEN = "gh" + "p_" + "Zr8Kq2Lm9Xv4Tb7Nc1Wd6Hy3Js5Pf0Ga2Ue8"
KEY_LINE = "Qm7Zr8Kq2Lm9Xv4Tb7Nc1Wd6Hy3Js5Pf0Ga2Ue8" + "Xk4Vw9Jt2Bq7Lz5Hn3Rc8Md6Y"
KEY = "-----BEGIN PRIVATE" + " KEY-----\n" + f"{KEY_LINE}\n" * 40 + "-----END PRIVATE KEY-----\n"
LOG = "one\ntwo größe\n\nFAILED four\n"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def opened(home, session="one", *, days=0.0, repo="shop"):
    time = datetime.now(UTC) + timedelta(days=days)
    return WorkingMemory(home, repo, agent="test", session=session, clock=lambda: time)


def files(home):
    return [path for path in home.working.rglob("*") if path.is_file()]


def on_disk(home):
    return b"".join(path.read_bytes() for path in files(home)).decode()


def texts(excerpt):
    return [line.text for line in excerpt.lines]


def test_a_save_replaces_the_plan_and_steps_that_it_gives_and_adds_findings(home):
    mine = opened(home)
    mine.save_task(plan="Old.", findings=["a", "b"], next_steps=["1. x", "2. y"])
    state = mine.save_task(plan="New.", findings=["b", "c"])
    assert (state.plan, state.next_steps) == ("New.", "1. x\n2. y")
    assert [each.text for each in state.findings] == ["a", "b", "c"]
    assert (opened(home, "two").tasks(), opened(home, None).tasks()) == ([], [state])
    mine.finish_task()
    assert mine.save_task(findings="d").plan == ""


def test_a_name_is_no_path_and_is_shared_only_in_its_repository(home):
    for name in ("../../escape", "/etc/x", "*", "Größe  Eins"):
        opened(home).save_task(name, plan=name)
    assert opened(home, "../two").load_task(" GRÖSSE eins").plan == "Größe  Eins"
    assert (len(opened(home, "two").tasks()), opened(home, repo="blog").tasks()) == (4, [])
    assert {len(path.relative_to(home.working).parts) for path in files(home)} == {2, 3}
    assert {stat.S_IMODE(p.stat().st_mode) for p in home.working.rglob("*")} == {0o600, 0o700}
    for pointer in ("", "*", "out-", "../../config.toml", str(files(home)[0]), "transcript"):
        with pytest.raises(Refused, match="that pointer"):
            opened(home).read(pointer)


def test_concurrent_writers_and_damaged_files_lose_nothing_else(home):
    def write(number):
        working = opened(home, f"s{number % 4}")
        working.save_task("shared", findings=f"f{number}"), working.note(Draft(f"n{number}"))
        return working.offload(f"o{number}").pointer

    with ThreadPoolExecutor(4) as pool:
        pointers = list(pool.map(write, range(24)))
    person = opened(home, None)
    assert [texts(person.read(each)) for each in pointers] == [[f"o{n}"] for n in range(24)]
    for kind in ("task", "note", "output", "pick"):
        cut, junk, *_ = (path for path in files(home) if path.suffix == f".{kind}")
        cut.write_bytes(cut.read_bytes()[:20]), junk.write_bytes(b'{"id": "\xff"}')
    left = (person.load_task("shared").findings, person.notes(), person.outputs())
    assert list(map(len, left)) == [22, 22, 22]
    assert len(opened(home, "s0").context().tasks) == 1


def work(home, days):
    for day in days:
        opened(home, "other", days=day * 1.001).task_names()
        sweep(home, datetime.now(UTC) + timedelta(day * 1.001))


def test_each_thing_is_deleted_from_the_disk_in_its_time(home):
    mine = opened(home)
    mine.note(Draft("a-note")), mine.offload("an-output"), mine.save_task(plan="own-plan")
    mine.save_task("named", plan="named-plan"), opened(home, days=6).save_task(findings="later")
    words = ("a-note", "an-output", "own-plan", "named-plan")
    for gone, (first, last) in enumerate(pairwise((0, 1, 7, 13, 56, 60))):
        work(home, range(first, last))
        assert [each for each in words if each in on_disk(home)] == list(words[gone:])
    assert files(home) == []


@pytest.mark.parametrize("age", [0, 6, 27])
def test_neither_being_away_nor_the_first_day_back_ends_a_task_or_its_output(home, age):
    opened(home).save_task("named", plan="named-plan")
    work(home, range(age + 1))
    last = opened(home, days=max(age - 6, 0))
    last.save_task(plan="own-plan"), last.offload("an-output")
    sweep(home, datetime.now(UTC) + timedelta(age + 34))
    for days in (age + 35, age + 35.9):
        back = opened(home, days=days)
        back.save_task("new", plan="new-plan")
        assert (len(back.tasks()), len(back.outputs())) == (3, 1)


def test_a_silence_counts_as_ten_days_and_an_expired_task_is_named_until_a_save(home):
    opened(home).save_task("named", plan="named-plan")
    work(home, range(100, 119))
    assert opened(home, days=118.5).task_names() == ["named"]
    work(home, range(119, 121))
    late = opened(home, days=120.5)
    assert (late.tasks(), late.task_names(), late.expired_task_names()) == ([], [], ["named"])
    assert late.save_task("named", findings="Back.").plan == "named-plan"
    assert (late.task_names(), late.expired_task_names()) == (["named"], [])


def test_a_person_recalls_their_own_notes_and_lists_everyones(repo):
    repo.open(session="agent").remember("The agent suspects the cache.", scope="session")
    repo.ask("remember", "I suspect the cache too.", "--scope", "session")
    assert len(repo.ask("list", "--scope", "session")["memories"]) == 2
    assert repo.facts("cache") == ["I suspect the cache too."]
    assert len(repo.lore.clear("session")) == 2
    assert repo.lore.list() == []


def test_no_secret_reaches_the_disk(home):
    mine, said = opened(home), f"Use \x1b[1m{TOKEN}\x1b[0m here"
    mine.save_task("t", plan=said, findings=said, next_steps=said), mine.offload(said, label=said)
    assert "masked" in mine.note(Draft(said, subject=said, reason=said)).warning
    with pytest.raises(Refused, match="GitHub token"):
        mine.save_task(TOKEN, plan="x")
    assert (TOKEN in on_disk(home), "Use [secret] here" in on_disk(home)) == (False, True)


@pytest.mark.parametrize("filler", ["a line of the log\n", "é"])
@pytest.mark.parametrize("secret", [f" {TOKEN} ", KEY, 'password = "hunter2hunter"'])
def test_a_secret_is_masked_wherever_the_stream_is_cut(filler, secret, monkeypatch):
    monkeypatch.setattr(clean_text, "PIECE_CHARS", 4 * clean_text.REACH_CHARS)
    cuts = (clean_text.PIECE_CHARS - clean_text.REACH_CHARS, clean_text.PIECE_CHARS)
    for place in (cut - len(secret) // 2 for cut in cuts):
        text = (filler * place)[:place] + secret + (filler * 9_000)[:9_000]
        blocks = (text[n : n + 2**12] for n in range(0, len(text), 2**12))
        is_same = "".join(clean_text.cleaned_pieces(blocks)) == clean_text.cleaned(text) != text
        assert is_same, place


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_an_output_reads_the_same_however_it_was_saved(home, encoding, ending):
    kept = opened(home).offload(LOG.replace("\n", ending).encode(encoding))
    assert (kept.lines, texts(opened(home, "two").read(kept.pointer))) == (4, LOG.splitlines())


def test_an_output_is_read_by_range_by_search_and_through_a_long_line(home):
    mine, long = opened(home), "é" * 5_000 + "a.*(" + "z" * 5_000
    pointer = mine.offload(LOG + long).pointer
    assert texts(mine.read(pointer, start=2, end=3)) == ["two größe", ""]
    assert texts(mine.read(pointer, start=-2, end=-2)) == ["FAILED four"]
    (found,) = mine.read(pointer, search="A.*(").lines
    assert (found.number, long[found.offset :].startswith(found.text)) == (5, True)
    assert (len(found.text) < 500, "a.*(" in found.text) == (True, True)
    pieces, start, offset = [], 5, 0
    while start:
        page = mine.read(pointer, start=start, offset=offset, most_bytes=3_000)
        pieces, start, offset = pieces + texts(page), page.next_start, page.next_offset
    assert ("".join(pieces), len(pieces) > 4) == (long, True)


class Pipe(io.RawIOBase):
    def __init__(self, blocks):
        self.blocks = blocks

    def read(self, size):
        self.blocks -= 1
        return b"0123456789 abcd\n" * (size // 16) if self.blocks >= 0 else b""


def test_an_output_streams_and_keeps_to_the_caps(home, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_OUTPUT_BYTES", 7 * 10**6)
    monkeypatch.setattr(outputs, "MAX_TOTAL_BYTES", 7 * 10**6)
    oldest, newer = opened(home, days=-2).offload(Pipe(10)), opened(home, days=-1).offload("x")
    tracemalloc.start()
    newest = opened(home).offload(Pipe(100))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < newest.bytes / 2
    for source, why in ((Pipe(10**9), "larger"), ("", "no output"), (b"\x1f\x8b" * 999, "no text")):
        with pytest.raises(Refused, match=why):
            opened(home).offload(source)
    assert (opened(home).outputs(), oldest.pointer in on_disk(home)) == ([newest, newer], False)
    assert [path.suffix for path in files(home)].count(".output") == 2


def test_a_transcript_is_read_in_place_as_plain_masked_lines(home, tmp_path):
    result = {"type": "tool_result", "tool_use_id": "t1", "content": f"ok\n{KEY}größe {TOKEN}"}
    rows = [
        {"type": "user", "uuid": "u1", "message": {"role": "user", "content": [result]}},
        {"type": "api-request-blob", "message": {"content": "ok"}},
        {"type": "assistant", "message": {"content": [{"input": {"password": "hunter2hunter"}}]}},
    ]
    path, mine = tmp_path / "chat.jsonl", opened(home)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows) + f'{{"cut": "{TOKEN}')
    pointer = mine.keep_transcript(path)
    lines = texts(mine.read("transcript"))
    assert lines[0] == "user: ok"
    assert lines[-3:] == ["größe [secret]", "assistant: password: [secret]", '{"cut": "[secret]']
    assert [mine.read(pointer, search=each).matches for each in (KEY_LINE, "GRÖßE")] == [0, 1]
    assert "größe" not in on_disk(home)
    path.unlink()
    with pytest.raises(Refused, match="is gone"):
        mine.read(pointer)


def test_the_commands_save_offload_and_read_back(repo):
    repo.ask("task", "decimals", "--plan", "Move.", "--finding", "Rounds twice.")
    assert "- Rounds twice." in repo.run("task", "Decimals").stdout
    repo.ask("task", "decimals", "--drop")
    assert repo.lore.working.tasks() == []
    pointer = repo.ask("offload", "src/cart.py")["pointer"]
    assert repo.run("offload", "--read", pointer, "--lines", "3").stdout == "3: MAX_ITEMS = 50\n"
    assert "Cannot read" in repo.ask("offload", "src", status=1)["error"]


def test_one_id_forgets_one_note(home):
    mine = opened(home)
    ids = [mine.note(Draft(f"Note {number}.")).id for number in range(12)]
    mine.forget_notes(ids[0])
    assert {each.id for each in mine.notes()} == set(ids[1:])
