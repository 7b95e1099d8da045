import json

import pytest

from lorebus.base.home import Home
from lorebus.checkout.worktrees import Checkout
from lorebus.errors import Refused
from lorebus.features.imports.instructions.lint import lint
from tests.support.repos import CART, Repo

CODE = {
    "src/cart.py": CART,
    "Makefile": "docs:\n\tmkdocs build\n",
    "old/server.py": "PORT = 1\n",
    "web/package.json": '{"scripts": {"dev": "vite"}}',
}
RULES = """\
# Shop

## `old/`

- Prices are cents.
- Build the manual with `make docs`.

Sum with `total_cents`.

```sh
cd web
pnpm dev
```
"""


@pytest.fixture
def repo(tmp_path):
    repo = Repo.create(tmp_path / "shop", Home(tmp_path / "home"))
    repo.commit(CODE)
    yield repo
    repo.close()


def found(repo, *paths):
    findings = lint(Checkout.around(repo.root), paths).findings
    return [(each.path, each.line, each.message) for each in findings]


def remove(repo, *paths):
    repo.git("rm", "-r", *paths)
    return repo.commit()[:7]


def test_each_kind_is_reported_at_its_line_with_its_commit_and_its_new_name(repo):
    repo.commit({"AGENTS.md": RULES})
    assert found(repo) == []
    make = repo.commit({"Makefile": "site:\n\tmkdocs build\n"})[:7]
    code = repo.commit({"src/cart.py": CART.replace("total_cents", "sum_cents")})[:7]
    web = repo.commit({"web/package.json": "{}"})[:7]
    repo.git("mv", "old", "older")
    path = repo.commit()[:7]
    repo.git("mv", "older", "oldest")
    repo.commit()
    assert [each[1:] for each in found(repo)] == [
        (3, f"There is no `old/` since {path} (renamed to `oldest/`)."),
        (6, f"There is no `make docs` since {make} (renamed to `make site`)."),
        (8, f"There is no `total_cents` since {code} (renamed to `sum_cents`)."),
        (12, f"There is no `pnpm dev` since {web}."),
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "Lege niemals `docs/notizen.md` an.",
        "In that repo, the handlers are in `src/handlers.py`.",
        "Create `src/new_page.py` and/or `src/<name>.py`, then run `make deploy`.",
        "This repo ships no `old/server.py`.",
        "`PORT`, `SCHEME`, and `HOST` have been removed.",
        "Never read `PORT`.",
        "`PORT` は使用禁止です。",
        "Start `old/server.py`. <!-- lorebus-ignore -->",
        "Be kind. <!-- See old/server.py. -->",
    ],
)
def test_what_a_rule_does_not_need_is_no_finding(repo, rule):
    repo.commit({"AGENTS.md": f"- {rule}\n"})
    remove(repo, "old")
    assert found(repo) == []


def test_a_line_that_was_written_after_the_loss_counts_only_if_it_takes_it_for_granted(repo):
    commit = remove(repo, "old")
    rules = ("Lege `old/server.py` nie wieder an.", "We moved off `old/`.", "Start at `old/`.")
    repo.commit({"AGENTS.md": "\n\n".join(rules)})
    assert found(repo) == [("AGENTS.md", 5, f"There is no `old/` since {commit}.")]


def test_a_line_keeps_its_age_through_a_move_and_a_light_edit(repo):
    repo.commit({"CLAUDE.md": "Der alte Server liegt in `old/`, und er startet langsam.\n"})
    remove(repo, "old", "CLAUDE.md")
    repo.commit({"AGENTS.md": "- Der alte Server liegt in `old/` und startet langsam.\n"})
    assert len(found(repo)) == 1
    repo.write({"AGENTS.md": "`old/` darf nicht zurückkommen.\n"})
    assert found(repo) == []


@pytest.mark.parametrize(
    ("outline", "lines"),
    [
        ("```\nshop/\n└── web/  # Seiten\n    ├── old/\n    └── pages/\n```", [5]),
        ("```\nweb/\n|-- old/\n`-- pages/\n```", [4]),
        ("## `/web`\n\n- `old/`: Altes\n- **pages/**: Seiten", [4]),
        ("## Die Seiten (`web/`)\n\n- `old/`: Altes\n- **`pages/`**: Seiten", [4]),
        ("| Pfad |\n|---|\n| `web/` |\n| `├─old/` |\n| `└─pages/` |", [5]),
        ("- `web/`\n  - `old/`\n  - `web/pages/`\n- `old/`", [3, 4]),
        ("```\nweb/{feature}/\n├── old/\n└── pages/\n```", []),
    ],
)
def test_a_path_in_an_outline_is_looked_for_in_the_folders_above_it(repo, outline, lines):
    repo.commit({"web/old/a.js": "a\n", "web/pages/b.js": "b\n", "docs/pages/c.md": "c\n"})
    repo.commit({"AGENTS.md": f"{outline}\n\n- Preise sind Cent.\n"})
    remove(repo, "old", "web/pages")
    assert [each[1] for each in found(repo)] == lines


def test_a_capitalised_word_without_backticks_counts_only_if_the_code_defined_it(repo):
    repo.commit({"pay.py": 'class PayClient:\n    host = "GitHub"\n'})
    repo.commit({"AGENTS.md": "- Frag GitHub.\n- Zahle mit PayClient.\n"})
    commit = remove(repo, "pay.py")
    assert found(repo) == [("AGENTS.md", 2, f"There is no `PayClient` since {commit}.")]


def test_of_a_long_line_only_the_sentence_with_the_name_is_quoted(repo):
    repo.commit({"AGENTS.md": f"{'Be kind. ' * 20}Start in `old/`. {'Be brief. ' * 20}\n"})
    remove(repo, "old")
    assert [each.fact for each in lint(Checkout.around(repo.root)).findings] == ["Start in `old/`."]


def test_names_are_read_as_the_shell_the_link_or_the_language_means_them(repo):
    script = {"api/package.json": '{"scripts": {"dev": "node ."}}'}
    repo.commit(script | {"docs/My Guide.md": "Hi\n", "lib.rs": "pub fn parse_config() {}\n"})
    names = ("`cd web && npm run dev`", "[it](docs/My%20Guide.md)", "`docs/My Guide.md`")
    names += ("`crate::parse_config`", "`make docs`", "`cd api && npm run dev`")
    repo.commit({"AGENTS.md": "".join(f"- Nimm {each}.\n" for each in names)})
    repo.write({"Makefile": "include docs.inc\n", "docs.inc": CODE["Makefile"]})
    remove(repo, "web", "docs", "lib.rs")
    assert [each[1] for each in found(repo)] == [1, 2, 3, 4]


def test_a_script_must_be_in_the_package_that_the_command_chooses(repo):
    def package(name, script):
        return json.dumps({"name": f"@shop/{name}", "scripts": {script: "tsc"}})

    repo.commit({f"apps/{each}/package.json": package(each, "build") for each in ("site", "api")})
    dead = ("pnpm --filter site build", "yarn workspace @shop/site build")
    dead += ("npm run build -w apps/site", "pnpm -F './apps/s*' build")
    alive = ("pnpm --filter api build", "pnpm -F '@shop/*' build", "pnpm -F site... build")
    repo.commit({"AGENTS.md": "".join(f"- Nimm `{each}`.\n" for each in (*dead, *alive))})
    commit = repo.commit({"apps/site/package.json": package("site", "bundle")})[:7]
    assert [each[1] for each in found(repo)] == [1, 2, 3, 4]
    assert found(repo)[0][2] == (
        f"There is no `pnpm --filter site build` since {commit} "
        "(renamed to `pnpm --filter site bundle`)."
    )


def test_a_command_is_dead_once_another_package_manager_has_replaced_its_own(repo, tmp_path):
    repo.commit({"yarn.lock": "a\n", "demo/yarn.lock": "b\n", "poetry.lock": "c\n"})
    dead = ("`cd web && yarn dev`", "`yarn install`")
    alive = ("`cd demo && yarn install`", "`npm install`", "`poetry install`", "`yarn add -g x`")
    repo.commit({"AGENTS.md": "".join(f"- Nimm {each}.\n" for each in (*dead, *alive))})
    repo.write({"pnpm-lock.yaml": "a\n", ".gitignore": "/yarn.lock\n"})
    commit = remove(repo, "yarn.lock", "poetry.lock")
    assert [each[1] for each in found(repo)] == [1, 2]
    assert found(repo)[0][2] == (
        "`yarn dev` is for another package manager: the project uses pnpm, "
        f"and has had no yarn.lock since {commit}."
    )
    (export := tmp_path / "empty.jsonl").write_text("")
    assert [each.line for each in repo.lore.review(memories=export, range="HEAD").findings] == [
        1,
        2,
    ]
    repo.commit({"AGENTS.md": "- We left `yarn install` behind, for good reasons.\n"})
    assert found(repo) == []


def test_paths_choose_files_and_imports_are_followed(repo):
    files = {"CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Siehe `old/`.\n"}
    repo.commit(files | {"web/AGENTS.md": "Nimm `npm run dev`.\n"})
    remove(repo, "old", "web/package.json")
    assert [each[0] for each in found(repo)] == ["docs/style.md", "web/AGENTS.md"]
    assert [each[0] for each in found(repo, "web")] == ["web/AGENTS.md"]
    with pytest.raises(Refused, match="no file or folder 'nope"):
        found(repo, "nope.md")


@pytest.mark.parametrize(
    ("option", "lines", "advice"),
    [("--depth=1", [], "git fetch --unshallow"), ("--filter=blob:none", [3], "--refetch")],
)
def test_a_clone_without_the_history_says_what_it_cannot_tell(repo, option, lines, advice):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit({"AGENTS.md": RULES})
    repo.commit({"Makefile": ""})
    remove(repo, "old")
    repo.git("clone", option, repo.root.as_uri(), "../clone")
    linted = lint(Checkout.around(repo.root.with_name("clone")))
    assert [each.line for each in linted.findings] == lines
    assert "cannot tell" in linted.notice and advice in linted.notice


def test_the_command_needs_no_home_and_has_the_formats_of_a_review(repo):
    repo.commit({"AGENTS.md": RULES})
    repo.write({"Makefile": "site:\n\tmkdocs build\n"})
    (finding,) = repo.ask("lint", status=1)["findings"]
    assert (finding["rule"], finding["line"]) == ("dead-reference", 6)
    assert finding["suggestion"] == "- Build the manual with `make site`."
    (result,) = json.loads(repo.run("lint", "--format=sarif", status=1).stdout)["runs"][0][
        "results"
    ]
    assert result["ruleId"] == "dead-reference"
    assert not repo.home.root.exists()


@pytest.mark.parametrize("target", [{}, {"staged": True}, {"range": "HEAD"}], ids=str)
def test_a_review_reports_only_what_its_change_kills(repo, tmp_path, target):
    repo.commit({"AGENTS.md": RULES})
    remove(repo, "old")
    repo.write({"Makefile": "", "src/cart.py": "", "src/sums.py": CART})
    repo.git("add", "--all")
    if "range" in target:
        repo.commit()
    (export := tmp_path / "empty.jsonl").write_text("")
    findings = repo.lore.review(memories=export, **target).findings
    assert [(each.rule, each.path, each.line) for each in findings] == [
        ("dead-reference", "AGENTS.md", 6)
    ]


def test_a_link_starts_at_its_own_file_and_a_plain_mv_is_a_rename(repo):
    repo.commit({".github/copilot-instructions.md": "Siehe [den Server](../old/server.py).\n"})
    (repo.root / "old").rename(repo.root / "legacy")
    ((_, _, message),) = found(repo)
    assert message == "There is no `../old/server.py` (renamed to `legacy/server.py`)."
