"""An instruction file is cut into rules that mean what the file meant."""

import pytest

from lorebus.features.imports.instructions.documents import document_of

CLEAN = "---\napplyTo: web/**, *.{ts,tsx}\n---\n# Café\n\n- Use tabs.\n- Prices are\n  in cents.\n"
SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "ansi": CLEAN.encode("cp1252"),
    "curly quotes": CLEAN.replace("web/**, *.{ts,tsx}", "“web/**, *.{ts,tsx}”").encode(),
    "colour codes": CLEAN.replace("applyTo", "\x1b[32mapplyTo\x1b[0m").encode(),
    "bare list": CLEAN.replace("web/**, *.{ts,tsx}", "[web/**, *.{ts,tsx}]").encode(),
    **{b: CLEAN.replace("\n- ", f"\n{b} ").encode() for b in ("*", "+", "•", "–")},
}
ITEMS = [f"Force-push to the shared branch number {n}." for n in range(120)]


def read(text, path="AGENTS.md"):
    return document_of(path, text.encode())


def facts(text, path="AGENTS.md"):
    return [rule.fact for rule in read(text, path).rules]


@pytest.mark.parametrize("form", SAVED_AS)
def test_instructions_as_people_save_them_read_like_clean_ones(form):
    document = document_of("a.instructions.md", SAVED_AS[form])
    assert document.globs == ("web/**", "*.{ts,tsx}")
    assert [(r.subject, r.context, r.text, r.start, r.end) for r in document.rules] == [
        ("Café", "Café: ", "Use tabs.", 6, 6),
        ("Café", "Café: ", "Prices are in cents.", 7, 8),
    ]


@pytest.mark.parametrize("count", [1, len(ITEMS)])
@pytest.mark.parametrize(
    ("form", "lead"),
    [
        ("Never do any of the following.\n\n{}", "Never do any of the following."),
        ("NEVER\n{}", "NEVER"),
        ("**Do not do these!**\n\n{}", "Do not do these!"),
        ("- Don't:\n{}", "Don't:"),
        ("- 禁止\n{}", "禁止"),
        ("- ❌ Bad\n{}", "❌ Bad"),
        ("<h3>Prohibited</h3>\n\n- A.\n\nAlso in CI.\n\n{}", "Prohibited"),
        ("- **NIEMALS**\n{}", "NIEMALS"),
        ("Do:\n- Rebase.\nDon't:\n{}", "Don't:"),
        ("- Rebase.\n❌ Nie\n{}", "❌ Nie"),
        ("Never run these. Common examples:\n\n{}", "Never run these. Common examples:"),
        ("Never run these.\n\nCommon examples:\n\n{}", "Never run these."),
        ("Never do this:\n\n**Data**\n- Drop it.\n\n**Git**\n{}", "Never do this"),
        ("Never do this:\n\n### Data\n- Drop it.\n### Git\n{}", "Never do this"),
        ("## Git\nDas ist verboten.\n### Remote\n{}", "Das ist verboten."),
        ("<forbidden>\n{}\n</forbidden>", "<forbidden>"),
        ("<forbidden>All of these.\n\n## Git\n{}</forbidden>", "<forbidden>"),
        ("<rules>\n  <禁止>\n{}\n  </禁止>\n</rules>", "<rules> > <禁止>"),
        ('<important if="asked">\n{}', '<important if="asked">'),
        ("<details>\n<summary>Verboten</summary>\n\n{}\n</details>", "Verboten"),
        ("# 禁止事項\n## Git\n### Remote\n#### Push\n{}", "禁止事項 > Git > Remote > Push"),
        ("> 以下操作一律禁止。\n\n{}", "以下操作一律禁止。"),
    ],
)
def test_each_item_carries_what_leads_it(form, lead, count):
    rules = facts(form.format("\n".join(f"- {each}" for each in ITEMS[:count])))
    for item in ITEMS[:count]:
        (fact,) = (each for each in rules if item in each)
        assert lead in fact.partition(item)[0]
        assert "Rebase" not in fact


@pytest.mark.parametrize("count", [2, len(ITEMS)])
@pytest.mark.parametrize(
    "form", ["{}\n\n{}", "To reset:\n{}\n\n> {}", "Reset.\n\n**Git**\n{}\n\n**{}**\n\nBe kind."]
)
@pytest.mark.parametrize("mark", ["-", "1."])
def test_each_item_carries_the_remark_that_closes_its_list(mark, form, count):
    remark = "Mach das nur auf deinem Laptop."
    rules = facts(form.format("\n".join(f"{mark} {each}" for each in ITEMS[:count]), remark))
    for item in ITEMS[:count]:
        (fact,) = (each for each in rules if item in each)
        assert remark in fact and "Be kind" not in fact


@pytest.mark.parametrize(
    "before",
    [
        "<never>\n- Amend.\n</never>\n- ",
        "<x>\n## Never\n- Amend.\n</x>\n\n",
        "**Never**\n- Amend.\n\nIt broke us in May.\n\n",
        "- Never:\n  - Amend.\n- ",
        "- Never:\n- Amend.\n- Always:\n- ",
        "### Never\n- Amend.\n## Git\n",
        "<details><summary>Never</summary>\n\n- Amend.\n\n</details>\n\n",
    ],
)
def test_a_lead_reaches_no_further_than_its_own(before):
    assert "never" not in facts(before + "Run the tests.")[-1].lower()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("---\na: 1\n---\n---\nglobs: x\n---\nUse tabs.", ["Use tabs."]),
        ("---\nUse tabs.\n\n---\nUse cents.", ["Use tabs.", "Use cents."]),
        ("Use tabs.\n---\nUse cents.", ["Use tabs.", "Use cents."]),
        ("Keep `<!--` and `**x**` in src/**/a/**.", ["Keep `<!--` and `**x**` in src/**/a/**."]),
        ("Use [uv](https://example.com/uv).", ["Use uv (https://example.com/uv)."]),
        ("# CLAUDE.md\n## Git\n- Rebase.\n- Sign.", ["Git: Rebase.", "Git: Sign."]),
        ("**任何情况下都不得把用户手机号写入日志。**", ["任何情况下都不得把用户手机号写入日志。"]),
        ("## Never log card numbers\n## Git\nSign.", ["Never log card numbers", "Git: Sign."]),
        ("## Test\n```\nmake test\n```", ["Test: `make test`"]),
        ("## Setup\n1. Run:\n```\nmake\n```\n2. Go.", ["Setup:\n1. Run:\n  `make`\n2. Go."]),
        (
            "## Out\n- `Text`: Plain text\n- `Json`: Data",
            ["Out:\n- `Text`: Plain text\n- `Json`: Data"],
        ),
        ("Do|Not\n-|-\n`a | b`|c|d\ne||", ["Do: `a | b`; Not: c; d\nDo: e"]),
        ("Never:\n\nAmend it.\n\nDrop it.", ["Never:\nAmend it.\nDrop it."]),
        ("Check first:\n- [ ] Tests pass", ["Check first:\n- [ ] Tests pass"]),
        ("**Never**\n- Amend.\n\nRun the tests.", ["Never\n- Amend.\n\nRun the tests."]),
        ("- Sign it first.\n\nNever:\n- Amend.", ["Sign it first.", "Never:\n- Amend."]),
        ("[docs]: https://example.com", ["[docs]: https://example.com"]),
    ],
)
def test_each_rule_makes_sense_alone(text, expected):
    assert facts(text) == expected


@pytest.mark.parametrize("mark", ["{}. ", "{}) ", "({}) ", "{}、"])
def test_numbered_steps_are_one_procedure(mark):
    steps = ["Stop the workers.", "Apply it.", "Start them."]
    text = "".join(f"{mark.format(n)}{step}\n" for n, step in enumerate(steps, 1))
    (rule,) = read(f"## Database migrations\n\n{text}").rules
    assert (rule.kind, rule.start, rule.end) == ("procedural", 3, 5)
    assert rule.fact == "Database migrations:\n1. Stop the workers.\n2. Apply it.\n3. Start them."


def test_steps_too_long_for_one_rule_keep_their_order():
    assert facts("".join(f"1. {each}\n" for each in ITEMS))[1] == f"(2/120) {ITEMS[1]}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use tabs.\nUse cents\nnever push", ["Use tabs.", "Use cents", "never push"]),
        ("Be brief.\nNever:\nAmend.\nPush.", ["Be brief.", "Never:\n- Amend.\n- Push."]),
        ("Verboten\nAmend.\n\nUse tabs.", ["Verboten\n- Amend.", "Use tabs."]),
        ("Never:\n\nAmend.\nPush.", ["Never:\nAmend.\nPush."]),
        (f"Never {'ever ' * 12}\npush to main.", [f"Never {'ever ' * 12}push to main."]),
    ],
)
def test_cursorrules_has_a_rule_a_line(text, expected):
    assert facts(text, ".cursorrules") == expected


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("<claude-mem-context>\n# Recent\n\n| a |\n|-|\n| b |\n</claude-mem-context>", "a tool"),
        ("<!-- Use\nfloats. -->", "a comment"),
        ("- [ ] tidy", "a task"),
        ("- [Setup](#setup)", "table of contents"),
        ("![logo](a.png)", "an image"),
        ("## Notes", "a heading"),
        ("@template.tsx", "only names a file"),
        ("```\nmake\n```", "nothing introduces"),
    ],
)
def test_what_is_left_out_is_reported(text, why):
    document = read(f"Use tabs.\n\n***\n{text}")
    assert [rule.fact for rule in document.rules] == ["Use tabs."]
    ((line, reason),) = document.left_out
    assert (line, why in reason) == (4, True)


def test_code_that_is_too_long_is_not_cut_in_silence():
    document = read("Never write this:\n```\n" + "a = 1\n" * 500 + "```")
    assert "Read it in the file" in document.rules[0].fact
    assert document.left_out == ((2, "it is code of over 2,500 bytes"),)


@pytest.mark.parametrize(
    "text",
    ["编码规范详见 @a/b.md。", "详见@a/b.md的说明", "(@a/b.md)", "**@a/b.md**", "“@a/b.md#top”"],
)
def test_an_import_is_found_among_any_punctuation(text):
    assert read(f"me@x.md `@y.md` https://x.org/@z.md\n{text}").imports == ((2, "a/b.md"),)


@pytest.mark.parametrize(
    ("given", "globs"),
    [
        ('"{web/**/*.{css,scss},theme/**}, a"', ("{web/**/*.{css,scss},theme/**}", "a")),
        ('"**, !vendor/**"', ("**", "!vendor/**")),
        ("\n  - src/**\n  - !src/gen/**", ("src/**", "!src/gen/**")),
    ],
)
def test_globs_keep_their_braces_and_exceptions(given, globs):
    assert read(f"---\napplyTo: {given}\n---\nA.", "a.instructions.md").globs == globs


@pytest.mark.parametrize(
    ("fields", "fact", "is_on_request"),
    [
        ("description: For demos\nglobs:", "On request (For demos): Skip it.", True),
        ("alwaysApply: false", "On request (a.mdc): Skip it.", True),
        ("description: For demos\nglobs: demo/**", "For demos: Skip it.", False),
        ("description: For demos\nalwaysApply: true", "Skip it.", False),
    ],
)
def test_a_rule_carries_its_files_condition(fields, fact, is_on_request):
    document = read(f"---\n{fields}\n---\nSkip it.", ".cursor/rules/a.mdc")
    assert (document.rules[0].fact, document.is_on_request) == (fact, is_on_request)


def test_a_rule_with_a_secret_is_kept_nowhere_and_costs_no_other():
    document = read(f"Use:\n- ghp_{'a1B2c3D4e5F6' * 3}.\n- Tabs.")
    assert "ghp_" not in repr(document)
    assert ([r.fact for r in document.rules], document.faults[0][0]) == (["Use: Tabs."], 2)


def test_a_numbered_list_keeps_its_lead_across_a_remark():
    text = "Never do these:\n\n1. Rebase main.\n\nIt broke us in May.\n\n2. Rotate the key.\n"
    assert facts(text) == [
        "Never do these:\n1. Rebase main.\n  It broke us in May.\n2. Rotate the key."
    ]
