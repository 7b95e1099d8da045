import pytest

from lorebus import Refused
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT

LATER = "The README has one line of text."


@pytest.fixture
def shop(repo):
    repo.lore.position()  # A hook does not wait for the node to start.
    return repo.enable()


def behind(repo, commit="HEAD"):
    return [each.id for each in repo.lore.why(commit).sessions]


def test_a_commit_by_the_agent_shows_what_it_had_been_told_as_that_read(shop):
    memory_id = shop.lore.remember(FACT, citations=CITE).id
    agent = Agent(shop)
    agent.start()
    agent.run(
        "echo 'VAT = 19' > tax.py && git add -A && git commit -qm \"$(cat <<'E'\nIt's\nE\n)\""
    )
    shop.lore.remember(LATER, citations="README.md:3")
    assert LATER in agent.read("README.md")
    shop.lore.correct(memory_id, "A cart holds no more than 50 items.")

    (session,) = shop.ask("why", "HEAD")["sessions"]
    assert (session["id"], session["agent"]) == (agent.session, "claude-code")
    assert ([m["fact"] for m in session["memories"]], session["committed"]) == ([FACT], True)
    assert "revision 1  now corrected\n" in shop.run("why").stdout
    assert "only over a team's bus" in shop.run("why", "HEAD~").stdout
    shop.write({"tax.py": "RATE = 0.2\n"})
    shop.git("commit", "--all", "--amend", "--message", "Other words")
    assert behind(shop) == [agent.session]
    shop.lore.forget(memory_id, erase=True)
    assert shop.lore.why().sessions[0].memories == []


def test_the_users_commit_of_an_edit_is_found_in_any_clone_after_a_rebase_and_a_squash(shop):
    shop.git("switch", "--create", "work")
    agent, reader = Agent(shop), Agent(shop, "codex")
    agent.start(), reader.start(), reader.read("src/cart.py")
    agent.edit("src/cart.py", "495", "595"), reader.run("make test", status=0)
    shop.edit("src/cart.py", "return 595", "return  595"), shop.commit()
    assert behind(shop) == [agent.session]

    shop.git("switch", "main"), shop.edit("src/cart.py", "= 50", "= 60"), shop.commit()
    shop.git("rebase", "main", "work")
    assert (behind(shop.clone("mate")), behind(shop, "main")) == ([agent.session], [])
    shop.git("switch", "main"), shop.git("merge", "--squash", "work"), shop.commit()
    assert behind(shop) == [agent.session]


def test_lines_that_were_anothers_or_given_up_or_committed_before_count_for_nothing(shop):
    shop.edit("src/cart.py", '"EUR"', '"a currency with a long name"')
    agent = Agent(shop)
    agent.start(), agent.run("make", status=0), agent.edit("src/cart.py", "495", "595")
    shop.edit("src/cart.py", "595", "700"), shop.commit()
    assert behind(shop) == []

    agent.edit("src/cart.py", "700", "800")
    first = shop.commit()
    shop.edit("src/cart.py", "800", "700"), shop.commit()
    shop.edit("src/cart.py", "700", "800"), shop.commit()
    agent.run("git commit -m nothing")
    assert (behind(shop, first), behind(shop)) == ([agent.session], [])


def test_the_log_gets_no_path_and_no_text_of_an_edit_and_nothing_of_an_ignored_file(shop):
    shop.commit({".gitignore": ".env\n", ".env": "KEY=one\n"})
    agent = Agent(shop)
    agent.edit(".env", "one", "two"), agent.edit("src/cart.py", "495", "surcharge")
    (line,) = shop.lore.log()
    assert [len(each["lines"]) for each in line.event["edits"]] == [1]
    assert not any(word in str(line.event) for word in ("cart", "surcharge"))


def test_what_is_no_commit_or_has_no_known_parent_is_refused(shop):
    shop.commit()
    for name in ("nonsense", "--all", "HEAD~..HEAD", "HEAD:README.md", "a\0"):
        with pytest.raises(Refused, match="has no commit"):
            shop.lore.why(name)
    with pytest.raises(Refused, match="git fetch --deepen"):
        shop.clone("shallow", "--depth=1").lore.why()
