"""Lists that mirror each other are learnt, and a change must keep them in step."""

import json

import pytest

from lorebus.checkout.anchors import CommitTree
from lorebus.features.review.learning import list_history
from lorebus.features.review.learning.list_rules import list_rules
from tests.agents.payloads import Agent

CODES = ["ERR_NOT_FOUND", "ERR_BAD_URL", "ERR_TOO_LARGE", "ERR_NO_BODY", "ERR_TIMED_OUT"]
CODE, DOCS, TYPES = "lib/errors.js", "docs/errors.md", "types/errors.d.ts"
FORMS = {
    CODE: ("const codes = {\n", "  @: createError(\n    'It failed'\n  ),\n", "}\n"),
    DOCS: ("# Errors\n\n| Code | When |\n|---|---|\n", "| `@` | It failed |\n", ""),
    TYPES: ("export type Code =\n", "  | '@'\n", ""),
}


def listing(codes, *paths):
    chosen = {path: FORMS[path] for path in paths or FORMS}
    return {
        path: head + "".join(entry.replace("@", code) for code in codes) + tail
        for path, (head, entry, tail) in chosen.items()
    }


def found(repo, **options):
    findings = repo.lore.review(**options).findings
    return [(f.rule, f.path, f.line, f.message) for f in findings if f.level != "note"]


def learnt(repo):
    head = repo.git("rev-parse", "HEAD").strip()
    rules = list_rules(CommitTree(repo.root, head), head, [], repo.root / ".git" / "cache")
    return [[place.path for place in rule.places] for rule in rules]


@pytest.fixture
def errors(repo):
    for size in (3, 4, 5):
        repo.commit(listing(CODES[:size]))
    (repo.rule,) = repo.lore.learn_from_history()
    return repo


def test_a_learnt_rule_names_its_list_and_each_file_left_behind(errors):
    assert errors.rule.fact.startswith("`ERR_NOT_FOUND`, `ERR_BAD_URL`, `ERR_TOO_LARGE` and the")
    assert errors.rule.reason.endswith("share 5 of these names, and 2 commits added to both.")
    errors.write(listing([*CODES, "ERR_CLOSED"], CODE))
    said = f"{CODE} added `ERR_CLOSED`, and this list lacks it."
    assert found(errors) == [("list-omission", DOCS, 9, said), ("list-omission", TYPES, 6, said)]
    errors.write(listing([*CODES, "ERR_CLOSED"], DOCS))
    (finding,) = errors.lore.review().findings
    assert (finding.path, finding.level, str(finding.cause)) == (TYPES, "error", f"{DOCS}:10")
    errors.write(listing([*CODES, "ERR_CLOSED"]))
    assert errors.lore.review().findings == []


def test_two_rules_about_one_list_give_one_finding(errors):
    errors.lore.remember(RULE, citations=[CODE, TYPES], sync=True)
    errors.write(listing([*CODES, "ERR_CLOSED"], CODE))
    assert [each[1] for each in found(errors)] == [DOCS, TYPES]


def test_a_removal_and_a_rename_are_findings_and_a_new_order_is_none(errors):
    errors.write(listing(CODES[1:], CODE, DOCS))
    said = f"{DOCS} removed `ERR_NOT_FOUND`, and this list still has it."
    assert found(errors) == [("list-omission", TYPES, 2, said)]
    errors.write(listing(["ERR_MISSING", *CODES[1:]], CODE, DOCS))
    said = f"{DOCS} renamed `ERR_NOT_FOUND` to `ERR_MISSING`, and this list did not follow."
    assert found(errors) == [("list-omission", TYPES, 2, said)]
    assert found(errors, fix=True) == []
    assert (errors.root / TYPES).read_text() == listing(["ERR_MISSING", *CODES[1:]])[TYPES]
    errors.write(listing(CODES) | listing(CODES[::-1], CODE))
    assert found(errors) == []


def test_an_old_gap_is_no_finding_and_the_rule_outlasts_it(errors):
    grown = [*CODES, *(f"ERR_CASE_{letter}" for letter in "ABCDEFGHIJKL")]
    errors.commit(listing(grown) | listing(["ERR_GAP", *grown], CODE, DOCS))
    assert (errors.verdicts(), errors.lore.learn_from_history()) == (["valid"], [])
    errors.write(listing(["ERR_RENAMED_GAP", *grown], CODE, DOCS))
    assert found(errors) == []
    errors.write(listing(["ERR_GAP", *grown, "ERR_NEW"], CODE, DOCS))
    (finding,) = errors.lore.review().findings
    assert (finding.path, finding.level) == (TYPES, "warning")
    assert "ERR_NEW" in finding.message
    assert "ERR_GAP" not in finding.message


def test_a_rule_follows_a_renamed_file_and_stays_forgotten(errors):
    errors.git("mv", TYPES, "types/codes.d.ts")
    errors.commit()
    (rule,) = errors.lore.learn_from_history()
    assert (rule.id, rule.citations[-1].path) == (errors.rule.id, "types/codes.d.ts")
    errors.lore.forget(rule.id)
    assert errors.lore.learn_from_history() == []


def locale(*keys):
    return json.dumps({"cart": dict.fromkeys(keys, "Text"), "login": {"title": "T"}}, indent=2)


def test_a_translation_lacks_a_key_that_it_has_in_another_section(repo):
    repo.commit({f"locales/{code}.json": locale("empty", "total") for code in ("de", "en", "fr")})
    repo.lore.learn_from_history()
    repo.write({f"locales/{code}.json": locale("empty", "total", "title") for code in ("en", "fr")})
    said = "locales/en.json added `cart.title`, and this list lacks it."
    assert found(repo) == [("list-omission", "locales/de.json", 4, said)]


@pytest.mark.parametrize(
    ("path", "language", "entry"),
    [
        ("res/values@/strings.xml", "-de", '  <string name="{}">Text</string>\n'),
        ("i18n/messages@.properties", "_pt_BR", "{}=Text\n"),
    ],
)
def test_the_original_of_a_translation_may_name_no_language(repo, path, language, entry):
    paths = [path.replace("@", each) for each in ("", language)]
    repo.commit(dict.fromkeys(paths, "".join(map(entry.format, CODES))))
    assert learnt(repo) == [sorted(paths)]


def test_unasked_learning_waits_for_a_third_commit(repo):
    repo.git("update-ref", "-d", "HEAD")
    translations = {f"locales/{code}.json": locale("empty", "total") for code in ("de", "en")}
    for files, rules in ((translations, 0), ({"a.txt": "a"}, 0), ({"b.txt": "b"}, 1)):
        repo.commit(files)
        assert len(repo.lore.keep_learning(wait_seconds=60).facts) == rules


def test_only_what_has_changed_is_read_again(repo, monkeypatch):
    many = [*CODES, "ERR_CLOSED"]
    repo.commit(listing(many) | {f"i18n/{code}.json": locale("a1", "b1") for code in ("de", "en")})
    assert learnt(repo) == [[DOCS, CODE, TYPES], ["i18n/de.json", "i18n/en.json"]]
    read, lists_in = [], list_history.lists_in
    monkeypatch.setattr(list_history, "lists_in", lambda t, p: read.append(p) or lists_in(t, p))
    repo.commit({"i18n/fr.json": locale("a1", "b1")})
    translations = ["i18n/de.json", "i18n/en.json", "i18n/fr.json"]
    assert (learnt(repo), read) == ([[DOCS, CODE, TYPES], translations], translations)


def test_names_that_meet_by_chance_or_come_apart_make_no_rule(repo):
    workflow = "on:\n" + "".join(f"  key-{letter}: 1\n" for letter in "abcdefgh")
    repo.commit({f".github/workflows/{name}.yml": workflow for name in ("lint", "docs")})
    repo.commit({f"poses/{name}.yml": workflow.replace("key", "arm") for name in ("wave", "bow")})
    many = [*CODES, "ERR_CLOSED", "ERR_LOCKED"]
    for size in (5, 6, 7):
        texts = listing(many[:size])
        repo.commit({CODE: texts[CODE], "test/errors.js": texts[CODE], "CHANGELOG.md": texts[DOCS]})
        repo.commit({DOCS: texts[DOCS]})
    assert learnt(repo) == []


def test_copies_of_a_text_or_of_a_program_make_no_rule(repo):
    terms = "".join(f"{code}: as it is defined\n" for code in [*CODES, "ERR_CLOSED", "ERR_LOCKED"])
    repo.commit(dict.fromkeys(("COPYING", "cli/COPYING", "web/COPYING.txt", "TERMS.md"), terms))
    stemmer = "lunr.use(trimmer, stemmer, stopWords, wordCharacters)\n" + "step()\n" * 30
    repo.commit({f"languages/lunr.{code}.js": stemmer for code in ("de", "fr")})
    assert learnt(repo) == []


RULE = "The error codes must be listed in both files."


@pytest.mark.parametrize("places", [[DOCS, TYPES], [f"{DOCS}:5-7", f"{TYPES}:2-4"]])
def test_stated_places_mirror_each_other_and_stay_valid_as_they_grow(repo, places):
    repo.commit(listing(CODES[:3]))
    repo.lore.remember(RULE, citations=places, sync=True)
    grown = [CODES[0], "ERR_BETWEEN", *CODES[1:]]
    for codes in (CODES[:4], CODES, grown, grown[:-2]):
        repo.write(listing(codes, TYPES))
        assert {each[:2] for each in found(repo)} == {("list-omission", DOCS)}
        repo.write(listing(codes))
        assert (found(repo), repo.verdicts()) == ([], ["valid"])
        repo.commit()


def test_a_stated_range_ends_at_its_block_and_minds_its_values(repo):
    text = "RED = 1\nGREEN = 2\n\nTIMEOUT = 30\nNAMES = ['red', 'green']\n"
    repo.commit({"colours.py": text})
    fact = "Each colour, such as RED, must be in NAMES."
    repo.lore.remember(fact, citations=["colours.py:1-2", "colours.py:5"], sync=True)
    repo.write({"colours.py": text.replace("30\n", "30\nRETRIES = 3\n")})
    assert found(repo) == []
    repo.write({"colours.py": text.replace("2\n", "2\nBLUE = 3\n")})
    said = "colours.py added `BLUE`, and this list lacks it."
    assert found(repo) == [("list-omission", "colours.py", 6, said)]
    repo.edit("colours.py", "'green'", "'green', 'blue'")
    assert (found(repo), repo.verdicts()) == ([], ["valid"])
    repo.edit("colours.py", "GREEN = 2", "GREEN = 7")
    assert repo.verdicts() == ["stale"]


def test_whole_files_that_share_no_list_must_still_change_together(repo):
    steps = "".join(f"echo step {number} of the build\n" for number in range(9))
    repo.commit({"build.sh": steps, "build.bat": steps.replace("echo", "@say")})
    repo.lore.remember(
        "Both build scripts do the same.", citations=["build.sh", "build.bat"], sync=True
    )
    repo.write({"build.sh": f"# A comment.\n{steps}"})
    assert found(repo) == []
    repo.write({"build.sh": f"{steps}make install\n"})
    said = "build.sh changed, and this place did not."
    assert found(repo) == [("sync-omission", "build.bat", 1, said)]


def test_an_agent_is_told_once_after_the_edit_that_leaves_a_list_behind(errors):
    agent = Agent(errors.enable())
    agent.start()
    said = agent.edit(TYPES, "'ERR_BAD_URL'", "'ERR_BAD_URL'\n  | 'ERR_CLOSED'")
    assert all(part in said for part in (f"{DOCS}:6 (list-omission)", CODE, "`ERR_CLOSED`"))
    assert "list-omission" not in agent.edit(TYPES, "export", "// The codes.\nexport")


def test_another_key_in_an_old_place_is_no_rename_and_plurals_may_differ(repo):
    keys = ["title", "log_in", "log_out", "pay_now", "thanks", "item_one", "item_other"]
    files = {
        f"locales/{n}.json": json.dumps(dict.fromkeys(keys, n), indent=1) for n in ("en", "ru")
    }
    repo.commit(files)
    repo.lore.remember("Translations have the same keys.", citations=list(files), sync=True)
    repo.edit("locales/ru.json", ' "item_other"', ' "item_few": "ru",\n "item_other"')
    assert found(repo) == []
    repo.edit("locales/en.json", '"thanks": "en"', '"delete": "Delete my account"')
    assert [each[3].split()[1:3] for each in found(repo, fix=True)] == [
        ["added", "`delete`,"],
        ["removed", "`thanks`,"],
    ]
    assert "delete" not in (repo.root / "locales/ru.json").read_text()


def test_an_entry_in_another_form_is_still_an_entry(repo):
    names = ["verbose", "output", "force"]
    code = "".join(f'p.add("--{n}")\n' for n in names) + "".join(f'env["X_{n}"]\n' for n in "ABCDE")
    docs = "".join(f"| `--{n}` | a |\n" for n in names) + "".join(f"- X_{n}: b\n" for n in "ABCDE")
    repo.commit({"cli.py": code, "cli.md": docs})
    repo.lore.remember("All is documented.", citations=["cli.py", "cli.md"], sync=True)
    repo.edit("cli.py", '"--force"', '"-f", "--force"')
    repo.edit("cli.py", 'env["X_B"]', 'env.get("X_B", "")')
    assert found(repo) == []
    repo.edit("cli.py", 'env["X_C"]', '# env["X_C"]\np.add("-q", "--quiet")')
    assert [each[3].split()[1:3] for each in found(repo)] == [
        ["added", "`--quiet`,"],
        ["removed", "`X_C`,"],
    ]
