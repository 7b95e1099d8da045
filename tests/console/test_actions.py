"""An action applies to what was shown, names what it did, and can be undone. In Chromium."""

from playwright.sync_api import expect

from tests.support.repos import CITE, FACT

EUROS = "Prices are in EUR."
SHIPPING = "Shipping is free from 5000 cents."
RIVAL = "A cart holds at most 80 items."


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_review_is_worked_off_by_keyboard(repo, page):
    repo.lore.remember(EUROS, citations="src/cart.py:4")
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(SHIPPING, citations="src/cart.py:12")
    for old, new in (('"EUR"', 'str("EUR")'), ("S = 50", "S = 80"), ("5000", "7000")):
        repo.edit("src/cart.py", old, new)
    page.goto("/review")
    toast, form = page.locator("#toast"), page.get_by_role("dialog")
    expect(page.locator("#review-count")).to_have_text("3")
    expect(page.locator(".inbox-item").nth(1).locator("mark:visible")).to_have_text(["50", "80"])

    page.keyboard.type("jc")
    expect(toast).to_contain_text(f"Confirmed “{EUROS}”")
    page.keyboard.press("e")
    page.keyboard.press("Control+Enter")
    expect(form.get_by_role("alert")).to_contain_text("Nothing changed")
    form.get_by_label("Fact").fill(RIVAL)
    form.get_by_label("Citations").fill("src/none.py:1")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("src/none.py")
    form.get_by_label("Citations").clear()
    page.keyboard.press("Enter")
    expect(toast).to_contain_text(f"Corrected to “{RIVAL}”")
    page.keyboard.press("x")
    page.keyboard.type("It changes every season.\n")
    expect(toast).to_contain_text(f"Forgot “{SHIPPING}”")
    page.keyboard.press("u")
    expect(toast).to_contain_text(f"Undone: Forgot “{SHIPPING}”")
    page.keyboard.type("ja")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    left = [(each.fact, each.verdict) for each in repo.lore.check()]
    assert left == [(each, "valid") for each in (EUROS, RIVAL, SHIPPING.replace("5000", "7000"))]


def test_a_double_click_settles_one_card_and_undo_puts_its_file_back(repo, page):
    repo.lore.share()
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(EUROS, citations="src/cart.py:4")
    repo.edit("src/cart.py", "S = 50", "S = limit()")
    repo.edit("src/cart.py", '"EUR"', "currency()")

    def files():
        return {each.name: each.read_bytes() for each in repo.root.glob(".lorebus/memories/*")}

    before, writes = files(), []
    page.on("request", lambda sent: sent.method == "POST" and writes.append(sent.url))
    page.goto("/review")
    expect(page.locator("#review-count")).to_have_text("2")
    button(page, "Confirm").first.click()
    expect(page.locator("#toast")).to_contain_text("Commit the change to .lorebus/memories/")
    button(page, "Confirm").hover()  # The second click comes late, and on the next card.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "Undo").dblclick()
    expect(page.locator("#toast")).to_contain_text("Undone: Confirmed")
    assert (len(writes), files(), repo.verdicts()) == (2, before, ["stale", "stale"])


def test_what_has_changed_since_it_was_shown_is_refused_and_shown_anew(repo, page):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    repo.edit("src/cart.py", "S = 50", "S = 60")
    page.goto(f"/memories/{memory_id}")
    repo.edit("src/cart.py", "S = 60", "S = 70")
    button(page, "Confirm").click()
    expect(page.locator("#toast")).to_contain_text("has changed since it was shown")
    expect(page.locator("mark:visible")).to_have_text(["50", "70"])

    button(page, "Correct…").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Fact").fill(RIVAL)
    repo.edit("src/cart.py", "S = 70", "S = 80")
    page.keyboard.press("Control+Enter")
    expect(form.get_by_role("alert")).to_contain_text("has changed since it was shown")
    expect(form.locator("mark")).to_have_text(["50", "80"])
    assert [(each.fact, each.verdict) for each in repo.lore.check()] == [(FACT, "stale")]
    button(form, "Save the correction").click()
    expect(page.get_by_role("heading", name=RIVAL)).to_be_visible()


def test_conflicts_are_resolved_side_by_side_and_a_stale_side_is_warned_of(repo, page):
    repo.lore.remember(FACT, citations=CITE)
    for fact in (RIVAL, SHIPPING, "Shipping is free from 9000 cents."):
        repo.lore.remember(fact)
    repo.edit("src/cart.py", "S = 50", "S = 80")
    page.goto("/review")
    expect(page.locator("#review-count")).to_have_text("3")
    stale, valid = (page.locator(".sides section").filter(has_text=each) for each in (FACT, RIVAL))
    assert stale.bounding_box()["y"] == valid.bounding_box()["y"]
    button(stale, "Keep this one…").click()
    expect(page.get_by_role("dialog")).to_contain_text("Agents will be told neither")
    button(page, "Keep it anyway").click()
    expect(page.locator("#toast")).to_contain_text(f"Kept “{FACT}” and dropped “{RIVAL}”")
    button(page, "Undo").click()
    button(valid, "Keep this one").dblclick()
    expect(page.locator("#toast")).to_contain_text(f"Kept “{RIVAL}” and dropped “{FACT}”")
    button(page, "Replace both…").click()
    page.get_by_role("textbox", name="Fact").fill("Shipping is never free.")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [each.fact for each in repo.lore.list()] == [RIVAL, "Shipping is never free."]


def test_a_commit_is_settled_at_once_and_rotten_rules_are_listed(repo, page):
    names = ("weight", "height", "depth", "width")
    code = "".join(f"def {name}(box):\n    return measure(box, '{name}')\n\n\n" for name in names)
    rules = {"AGENTS.md": "- Build with `make docs`.\n", "CLAUDE.md": "- Publish by `make docs`.\n"}
    repo.commit({"src/box.py": code, "Makefile": "docs:\n\tmkdocs build\n", **rules})
    list(repo.lore.import_files([repo.root / "AGENTS.md"]))
    facts = [f"`{name}` takes a box and returns its {name}." for name in names]
    facts[2] = "`depth` calls `measure`, so `measure` must know a box's depth."
    for number, fact in enumerate(facts):
        repo.lore.remember(fact, citations=f"src/box.py:{4 * number + 1}-{4 * number + 2}")
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(EUROS, citations="src/cart.py:4")
    repo.edit("src/box.py", "measure(", "gauge(")
    repo.edit("src/cart.py", "S = 50", "S = 80")
    repo.edit("Makefile", "docs:", "site:")
    repo.git("commit", "--all", "--message", "Rename <measure>")
    repo.edit("src/cart.py", '"EUR"', "currency()")

    page.goto("/review")
    titles = ["by no commit", "Rename <measure> 5", "Rules that name", "Instruction files"]
    expect(page.locator(".group > header > div")).to_contain_text(titles)
    expect(page.locator(".finding")).to_contain_text(["CLAUDE.md:1 There is no `make docs`"])
    expect(page.locator(".suggestion").first).to_contain_text(RIVAL)
    button(page, "Settle all 5…").click()
    expect(page.get_by_role("dialog").locator(".added")).to_have_count(5)
    expect(page.get_by_role("checkbox", name="`depth` calls")).not_to_be_checked()
    repo.edit("src/box.py", "gauge(box, 'width')", "0")
    button(page, "Settle the ticked").click()
    expect(page.locator("#toast")).to_contain_text("3 memories: 2 confirmed, 1 corrected. Left 1:")
    expect(page.locator("#review-count")).to_have_text("5")
    assert [m.fact for m in repo.lore.check() if m.verdict == "valid"] == [*facts[:2], RIVAL]
    button(page, "Undo").click()
    expect(page.locator("#review-count")).to_have_text("8")
