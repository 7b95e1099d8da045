"""The places of a sync memory are found again after their shared value changes."""

import pytest

from lorebus.checkout.anchors import WorkTree, locate_all, shared_value
from lorebus.domain.citation import Citation
from tests.checkout.anchors.sandbox import Sandbox

FILES = {
    "api.py": 'import os\nAPI_VERSION = "{}"\n',
    "client.ts": "import x from 'x'\nexport const apiVersion = '{}';\n",
    "deploy.yml": "replicas: 2\napi_version: {}\n",
}


def cite_with(box: Sandbox, value: str) -> tuple[Citation, ...]:
    for path, text in FILES.items():
        box.write(path, text.format(value))
    return box.cite_all(*(f"{path}:2" for path in FILES), sync=True)


def values(box: Sandbox, citations: tuple[Citation, ...]) -> list[tuple[str, str | None]]:
    return [(one.status, one.value) for one in locate_all(WorkTree(box.root), citations)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2024-06-01", "2025-01-15-preview"),
        ("v2", "v3beta1"),
        ("1.4.0", "1.10.0-rc.1"),
        ("30", "45"),
        ("eu-west-1", "us-east-2"),
    ],
)
def test_each_place_reports_its_present_value(box: Sandbox, old: str, new: str) -> None:
    citations = cite_with(box, old)
    assert shared_value(citations) == old
    box.edit("api.py", old, new)
    assert values(box, citations) == [("intact", new), ("intact", old), ("intact", old)]
    for path, text in FILES.items():
        box.write(path, "\n" + text.format(new))
    assert values(box, citations) == [("moved", new)] * 3


def test_a_bump_may_come_with_a_formatter_and_a_rename(box: Sandbox) -> None:
    citations = cite_with(box, "v2")
    box.remove("client.ts")
    box.write("sdk.ts", 'import x from "x";\nexport const apiVersion =\n  "v3";\n')
    assert values(box, citations)[1] == ("moved", "v3")


@pytest.mark.parametrize("line", ['VERSION = "v3"', 'API_VERSION = "v3" + x', "API_VERSION = f()"])
def test_any_other_change_is_a_change(box: Sandbox, line: str) -> None:
    citations = cite_with(box, "v2")
    box.edit("api.py", 'API_VERSION = "v2"', line)
    assert values(box, citations)[0] == ("changed", None)


def test_the_most_value_like_token_is_chosen(box: Sandbox) -> None:
    box.write("a.json", '{"version": "1.4.0", "workers": 8}\n')
    box.write("b.md", "Run version v1.4.0 with 8 workers.\n")
    box.write("VERSION", "1.4.0\n")
    citations = box.cite_all("a.json:1", "b.md:1", "VERSION:1", sync=True)
    for path in ("a.json", "b.md", "VERSION"):
        box.edit(path, "1.4.0", "2.0.0")
    assert values(box, citations) == [("intact", "2.0.0")] * 3
    box.edit("a.json", "8", "9")
    assert values(box, citations)[0] == ("changed", None)


def test_places_that_share_only_names_are_captured_plainly(box: Sandbox) -> None:
    box.write("a.json", '{"timeout": 10}\n')
    box.write("b.py", 'timeout = settings["timeout"]\n')
    places = ("a.json:1", "b.py:1")
    assert box.cite_all(*places, sync=True) == box.cite_all(*places)
    assert shared_value(box.cite_all(*places, sync=True)) is None


def test_a_line_of_the_same_form_is_not_taken_for_the_cited_one(box: Sandbox) -> None:
    lock = '[[package]]\nname = "{}"\nversion = "{}"\n\n'
    box.write("a.toml", lock.format("other", "1.4.0") + lock.format("shop", "1.4.0"))
    box.write("b.py", 'VERSION = "1.4.0"\n')
    citations = box.cite_all("a.toml:7", "b.py:1", sync=True)
    box.write("a.toml", lock.format("other", "1.4.0") + lock.format("shop", "1.5.0"))
    assert values(box, citations) == [("intact", "1.5.0"), ("intact", "1.4.0")]
    box.write("a.toml", lock.format("other", "1.4.0"))
    assert values(box, citations)[0][1] is None


def test_two_copies_in_one_place_must_change_together(box: Sandbox) -> None:
    box.write("a.py", 'URL = "https://example.com/1.4.0/shop-1.4.0.tar.gz"\n')
    box.write("b.py", 'VERSION = "1.4.0"\n')
    citations = box.cite_all("a.py:1", "b.py:1", sync=True)
    box.edit("a.py", "1.4.0", "1.5.0")
    assert values(box, citations)[0] == ("changed", None)
    box.edit("a.py", "1.4.0", "1.5.0")
    assert values(box, citations)[0] == ("intact", "1.5.0")


URLS = ("https://api.x.io/v1", "https://api.y.io/v2?key=a")


@pytest.mark.parametrize(
    ("cited", "one", "other", "old", "new"),
    [
        ("a.py:1 b.yml:1", 'API = "{}"', "api: {}", *URLS),
        ("a.xml:1 .env.example:1", "<url>{}</url>", "API={}", *URLS),
        ("a.css:1 b.ts:1", "--brand: {};", 'const brand = "{}";', "#ff0044", "#00aa11"),
        ("a.css:1 b.scss:1", "--brand: {};", "$brand: {};", "#001122", "#fff"),
        ("a.ts:1 b.yml:1", "export const BETA = {};", "beta: {}", "true", "false"),
        ("a.conf:1 b.py:1", "client_max_body_size {}m;", "MAX_UPLOAD_MB = {}", "10", "25"),
        ("a.yml:1 b.conf:1", 'limit: "{}Mi"', "limit {}m;", "512", "1024"),
        ("VERSION b.py:1", "{}", 'V = "{}"', "4.5.6", "4.5.7"),
        (".nvmrc Dockerfile", "{}", "FROM node:{}-alpine", "18", "20"),
    ],
)
def test_any_kind_of_value_may_be_bumped(
    box: Sandbox, cited: str, one: str, other: str, old: str, new: str
) -> None:
    first, second = (text.partition(":")[0] for text in cited.split())
    box.write(first, one.format(old))
    box.write(second, other.format(old))
    citations = box.cite_all(*cited.split(), sync=True)
    assert [str(each.start or "") for each in citations] == [
        text.partition(":")[2] for text in cited.split()
    ]
    box.write(first, one.format(new))
    assert values(box, citations) == [("intact", new), ("intact", old)]
    box.write(second, other.format(new))
    assert values(box, citations) == [("intact", new)] * 2


def test_each_language_spells_a_boolean_its_own_way(box: Sandbox) -> None:
    box.write("a.py", "BETA = True\n")
    box.write("b.yml", "beta: true\n")
    citations = box.cite_all("a.py:1", "b.yml:1", sync=True)
    box.edit("a.py", "True", "False")
    assert values(box, citations) == [("intact", "false"), ("intact", "true")]


def test_a_change_of_unit_is_no_bump(box: Sandbox) -> None:
    box.write("a.conf", "client_max_body_size 10m;\n")
    box.write("b.py", "MAX_UPLOAD_MB = 10\n")
    citations = box.cite_all("a.conf:1", "b.py:1", sync=True)
    box.edit("a.conf", "10m", "10k")
    assert values(box, citations)[0] == ("changed", None)


def test_a_review_reports_a_tiny_file_that_was_left_behind(repo) -> None:
    repo.commit({"VERSION": "4.5.6\n", "shop.py": 'VERSION = "4.5.6"\n'})
    repo.lore.remember("VERSION and shop.py must match.", citations=["VERSION", "shop.py:1"])
    repo.edit("shop.py", "4.5.6", "4.5.7")
    findings = [each for each in repo.lore.review().findings if each.level == "error"]
    assert [(f.rule, f.path, f.line, f.suggestion) for f in findings] == [
        ("sync-omission", "VERSION", 1, "4.5.7")
    ]
