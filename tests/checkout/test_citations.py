import contextlib
import json
import time
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebus.checkout.citations import parse_citations
from lorebus.domain.citation import Place
from lorebus.errors import Refused
from lorebus.limits import MAX_CITATION_TEXT_CHARS
from tests.support.properties import examples

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "cases/citations.jsonl").read_text("utf-8").splitlines()
]
SHOP = (
    *("src/tax.py", "src/cart.ts", "src/billing/invoice.py", "tests/test_tax.py", "configure"),
    *("404.html", "@types/x.d.ts", "deploy/Dockerfile", "docs/style.md", "docs/a, b.md"),
    *("docs/Release Notes.md", "My Docs/plan (1).md"),
)


class Checkout:
    def __init__(self, paths):
        self.paths = paths
        self.asked = []

    def has_entry(self, path):
        self.asked.append(path)
        return any(known == path or known.startswith(f"{path}/") for known in self.paths)

    def ending_with(self, suffix):
        self.asked.append(f"*/{suffix}")
        return [known for known in self.paths if known.endswith(f"/{suffix}")]


def parse(text, paths=SHOP, *, root="/code/shop", repo="github.com/acme/shop", **more):
    return parse_citations(text, root=root, repo=repo, files=Checkout(paths), **more)


def cited(text, paths=SHOP, **more):
    return " ".join(map(str, parse(text, paths, **more).places))


@pytest.mark.parametrize("files_exist", [True, False])
@pytest.mark.parametrize("case", CASES, ids=lambda case: ascii(case["input"]))
def test_known_spellings_are_read_whether_or_not_the_files_exist(case, files_exist):
    code = [entry for entry in case["expect"] if entry["kind"] == "code"]
    paths = case.get("files", [entry["path"] for entry in code if files_exist])
    where = {key: case[key] for key in ("root", "repo") if key in case}
    parsed = parse(case["input"], paths, **where)
    assert parsed.places == tuple(Place(e["path"], e["start"], e["end"]) for e in code)
    assert len(parsed.notes) == len(case["expect"]) - len(code)
    assert parse([case["input"]], paths, **where) == parsed


@pytest.mark.parametrize(
    "text",
    [
        "src/tax.py L3-L9",
        "src/tax.py: lines 3-9",
        "src/tax.py: 3-9",
        "src/tax.py:3 - 9",
        "src/tax.py:3..9",
        "src/tax.py (3-9)",
        "src/tax.py:3:5-9:2",
        "src/tax.py (net_price, lines 3-9)",
        "src/tax.py::net at lines 3 through 9",
        "L3-L9 in `tax.py`",
        "**src/tax.py:3-9**",
        "Source: (src/tax.py:3-9).",
        "见src/tax.py:3-9",
        "[tax.py:3-9](src/tax.py)",
        "vscode://file/code/shop/src/tax.py:3-9",
        "https://github.com/Acme/Shop/blob/fix/rounding/src/tax.py?plain=1#L3-L9",
        "github.com/acme/shop/blob/main/src/tax.py#L3-L9",
        '[{"path": "src/tax.py", "start": 3, "end": 9}]',
        '{"file": "src/tax.py", "lines": [3, 9]}',
        json.dumps([json.dumps(["src/tax.py:3-9"])]),
        'src/tax.py:3-9:import x, {y} from "./other.js"',
        'src/tax.py:3-9\n```python\nopen("data/rates.csv")\n```',
        "src/tax.py:3-9 checks the input, then calls res.json",
    ],
)
def test_other_spellings_of_a_range_give_that_range_alone(text):
    assert parse(text) == ((Place("src/tax.py", 3, 9),), ())


@pytest.mark.parametrize("path", ["L2-cache.md", "L10-notes/plan.md"])
def test_a_path_may_begin_as_a_range_does(path):
    assert cited(f"src/tax.py:1, see {path}:3", (*SHOP, path)) == f"src/tax.py:1 {path}:3"


@pytest.mark.parametrize(
    ("repo", "url"),
    [
        (
            "bitbucket.org/acme/shop",
            "https://bitbucket.org/acme/shop/src/main/src/tax.py#lines-3:9",
        ),
        ("codeberg.org/a/src", "https://codeberg.org/a/src/src/branch/main/src/tax.py#L3-L9"),
        ("github.com/a/b", "https://raw.githubusercontent.com/a/b/main/src/tax.py#L3-L9"),
        (
            "dev.azure.com/a/b/c",
            "https://dev.azure.com/a/b/_git/c?path=/src/tax.py&line=3&lineEnd=9",
        ),
    ],
)
def test_a_link_into_this_repository_is_a_place_on_any_host(repo, url):
    assert cited(url, repo=repo) == "src/tax.py:3-9"


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("src/billing/, src/billing", "src/billing"),
        ("tests", "tests"),
        ("configure:12", "configure:12"),
        ("Dockerfile:3", "deploy/Dockerfile:3"),
        ("@types/x.d.ts:3", "@types/x.d.ts:3"),
        ("docs/a, b.md:3", "docs/a, b.md:3"),
        ("src/tax.py:1, My Docs/plan (1).md:3", "src/tax.py:1 My Docs/plan (1).md:3"),
        ("See docs/Release Notes.md lines 3-4", "docs/Release Notes.md:3-4"),
        ("src/tax.py:3, 404.html", "src/tax.py:3 404.html"),
        ("src/tax.py:3 (guard), 9-12 (rounding)", "src/tax.py:3 src/tax.py:9-12"),
        ("src/tax.py:3 (see also src/cart.ts:4)", "src/tax.py:3 src/cart.ts:4"),
        ("src/tax.py:3 - totals, docs/style.md - naming", "src/tax.py:3 docs/style.md"),
        ("line 3 in src/tax.py and line 4 of src/cart.ts", "src/tax.py:3 src/cart.ts:4"),
        ('["src\\cart.ts:3"]', "src/cart.ts:3"),
        ('["src/tax.py:3", "src/cart.ts', "src/tax.py:3 src/cart.ts"),
    ],
)
def test_unusual_names_and_lists_keep_every_place(text, places):
    assert cited(text) == places


@pytest.mark.parametrize(
    "path", ["src/txa.py", "txa.py", "tax.pyy", "src/biling", "scr/billing", "Makefil", ".gitignor"]
)
@pytest.mark.parametrize("form", ["{}", "{}:3", "See {}", "src/cart.ts:1, {}", "in `{}` at line 3"])
def test_a_mistyped_path_never_becomes_a_note(path, form):
    parsed = parse(form.format(path))
    assert (parsed.places[-1].path, parsed.notes) == (path, ())


@pytest.mark.parametrize(
    "text",
    [
        "localhost:8080",
        "python:3.11",
        "ghcr.io/acme/shop:1",
        "Seen at 12:30 on 2024/01/02",
        "CI/CD passes and/or fails",
        "GET /api/users returns 404",
        "Ran lint, tests, docs",
        "tests: all green",
        "dev@example.com",
        "acme/shop#41",
        "Observed console.log output in v1.2.3",
        "See https://example.com/a.html for details",
        'The user said "edit src/cart.ts first"',
        'User input: "Use "tabs", always"',
    ],
)
def test_evidence_that_is_not_code_is_kept_word_for_word(text):
    assert parse(text) == ((), (text,))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("PR #412 and src/tax.py:3", "PR #412"),
        ("src/tax.py:3 (added in PR #412)", "PR #412"),
        ("src/tax.py:3, 3 tests fail", "3 tests fail"),
        ("Ana confirmed this. See src/tax.py:3", "Ana confirmed this."),
        ("User input: keep it; src/tax.py:3", "User input: keep it"),
        ("https://example.com/x,src/tax.py:3", "https://example.com/x"),
    ],
)
def test_a_note_may_stand_beside_a_place(text, note):
    assert parse(text) == ((Place("src/tax.py", 3, 3),), (note,))


def test_a_relative_path_tries_the_subfolder_then_the_root_then_any_folder():
    paths = ["web/a.ts", "a.ts", "b.ts", "lib/deep/c.ts"]
    assert cited("a.ts, ../a.ts, b.ts, c.ts", paths, subfolder="web") == " ".join(paths)


def test_a_name_that_fits_several_files_is_refused_with_all_of_them():
    with pytest.raises(Refused, match=r"api/main\.go, web/main\.go"):
        parse("main.go:3", ["web/main.go", "api/main.go"])


@pytest.mark.parametrize(
    "path",
    ["/c:/code/my shop/src/a.ts", "c:\\CODE\\My Shop\\src\\a.ts", "/c/code/my shop/src/a.ts"],
)
def test_a_windows_root_matches_in_any_case_and_spelling(path):
    assert cited(f"{path}:7", ["src/a.ts"], root="C:\\code\\my shop") == "src/a.ts:7"


@pytest.mark.parametrize(
    "path", ["/etc/hosts", "../x.py", "src/../../x.py", "/code/shop2/a.py", "~/a.py", "D:\\a.py"]
)
def test_a_path_outside_the_root_is_refused_by_name_and_never_looked_up(path):
    files = Checkout(SHOP)
    with pytest.raises(Refused, match="outside the repository") as refusal:
        parse_citations(path, root="/code/shop", repo="shop", files=files)
    assert path in str(refusal.value)
    assert files.asked == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("src/tax.py:0", "lines count from 1"),
        ("src/tax.py:-3", "lines count from 1"),
        ("src/tax.py:1-" + "9" * 5_000, "has no line 9+…"),
        ("src/" + "a" * 2_000 + ".py", "the limit is 1,024"),
        ("src/a\x00.py", "control character"),
        ("./", "whole repository"),
        ("a" * (MAX_CITATION_TEXT_CHARS + 1), "the limit is 100,000"),
        (" ".join(f"f{number}.py" for number in range(5_000)), "too many paths"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_an_impossible_citation_is_refused_with_its_cause(text, message):
    with pytest.raises(Refused, match=message):
        parse(text)


def test_a_plain_citation_costs_one_question_and_prose_none():
    files = Checkout(SHOP)
    given = ["src/tax.py:1-5, src/tax.py:9", "Ran npm test, all green"]
    parse_citations(given, root="/code/shop", repo="shop", files=files)
    assert files.asked == ["src/tax.py"]


HOSTILE = [
    *"a1 .,:/\\([{`\"'*#【\n-",
    *(
        "a/",
        "a.",
        "a ",
        "1,",
        "1-",
        "1:",
        "[a](",
        "[a]",
        "(a)",
        "```\n",
        "【F:",
        "a.py:1,",
        "a.py (",
    ),
    *(
        'User: "',
        "user ",
        'User: "a" ',
        "User:a,",
        "line 1 ",
        "http://",
        "http://a,",
        "a.py::",
        "\n ",
    ),
]


@pytest.mark.parametrize("unit", HOSTILE, ids=ascii)
@pytest.mark.stress
def test_hostile_text_takes_time_in_line_with_its_length(unit):
    started = time.process_time()
    run = unit * (MAX_CITATION_TEXT_CHARS // 3 // len(unit))
    for lead in ("a.py:1 ", "User: "):
        with contextlib.suppress(Refused):
            parse(f"{lead}{run}x", ())
    assert time.process_time() - started < 3


@settings(derandomize=True, max_examples=examples(500), deadline=None)
@given(st.lists(st.sampled_from([*HOSTILE, "..", "@", "C:", "%2e", "file://", "src", "0", "L"])))
def test_any_text_gives_valid_places_inside_the_root_or_a_refusal(pieces):
    with contextlib.suppress(Refused):
        places = parse("".join(pieces), subfolder="src").places
        assert msgspec.json.decode(msgspec.json.encode(places), type=tuple[Place, ...]) == places
        assert not any({"", ".", ".."} & set(place.path.split("/")) for place in places)


@st.composite
def places(draw):
    lines = sorted(draw(st.lists(st.integers(1, 9_999), min_size=2, max_size=2)))
    parts = draw(st.lists(st.text("clnorsue_01", min_size=1, max_size=6), min_size=2, max_size=4))
    path = "/".join(parts) + draw(st.sampled_from([".py", ".d.ts", ".c"]))
    return Place(path, *lines) if draw(st.booleans()) else Place(path)


@settings(derandomize=True, deadline=None)
@given(st.lists(places(), unique=True), st.sampled_from([", ", ",", "; ", " ", "\n", " and "]))
def test_printed_places_are_read_back(expected, separator):
    assert parse(separator.join(map(str, expected)), ()) == (tuple(expected), ())
