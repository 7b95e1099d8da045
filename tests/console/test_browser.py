"""Browsing, searching and querying, in a real Chromium."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT, eventually

VAT = "VAT is 19 percent."
SHIPPING = "Shipping is free from 5000 cents."
RIVAL = "A cart holds at most 80 items."
MARKUP = "<img src=x onerror=alert(1)><b>"

# Each piece of text whose colour is too near that of what lies behind it.
FAINT_TEXT = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 3294 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) =>
    (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  return [...document.querySelectorAll("body *")]
    .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
    .filter((e) => {
      const ratio = light(behind(e)) / light([getComputedStyle(e).color]);
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((e) => e.outerHTML);
}"""
UNLABELLED = """() => [...document.querySelectorAll("input, select, textarea, button")]
  .filter((e) => e.type !== "hidden")
  .filter((e) => !(e.labels.length || e.ariaLabel || (e.tagName === "BUTTON" && e.textContent)))
  .map((e) => e.outerHTML)"""
SHOWS_THE_NAMES_END = """() => {
  const [box, name] = [".repo span", ".repo bdi"].map((each) =>
    document.querySelector(each).getBoundingClientRect());
  return name.width > box.width && Math.abs(name.right - box.right) < 1;
}"""


def test_sign_in_search_by_keyboard_and_go_back(repo, console, page):
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(SHIPPING, citations="src/cart.py:12-13")
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("Token").fill(console.keys.token)
    page.keyboard.press("Enter")
    expect(page.locator(".row")).to_have_count(2)
    page.wait_for_load_state()
    page.keyboard.type("/5000")
    expect(page.locator(".row")).to_have_count(1)
    expect(page).to_have_url("/?q=5000")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".line.cited")).to_have_text(["12 if total >= 5000:", "13 return 0"])
    expect(page.locator(".cited .keyword")).to_have_text(["if", "return"])
    expect(page.locator(".timeline li")).to_contain_text(["Stored"])
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("5000")
    page.go_back()
    expect(page.locator(".row")).to_have_count(2)


def test_tabs_agree_with_badges_and_a_path_finds_only_what_cites_it(repo, console, page):
    repo.commit({"src/tax.py": "VAT_PERCENT = 19\nREDUCED_VAT_PERCENT = 7\n"})
    cart = repo.lore.remember(FACT, citations=CITE).id
    repo.lore.remember(SHIPPING, citations="src/cart.py:12-13")
    repo.lore.remember(VAT, citations="src/tax.py:1")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.git("mv", "src/cart.py", "src/basket.py")
    repo.edit("src/tax.py", "19", "21")
    repo.commit()
    page.goto("/")
    expect(page.locator(".tabs a")).to_have_text(["Live 3", "Valid 2", "Stale 1", "All 3"])
    expect(page.locator(".state")).to_have_text(["stale", "valid", "valid"])
    for query, found in (
        ("src/basket.py", [SHIPPING, FACT]),
        ("./src/basket.py:3", [FACT]),
        ("basket.py#L13", [SHIPPING]),
        ("src/none.py", []),
        (cart[:8].upper(), [FACT]),
    ):
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".fact")).to_have_text(found)
    page.keyboard.press("Escape")
    page.keyboard.type("jc")
    expect(page.locator("#toast")).to_contain_text("Read it, then press c again.")
    page.keyboard.press("p")
    expect(page.locator("#toast")).to_contain_text(f"Pinned “{FACT}”")
    page.goto("/?status=stale")
    page.keyboard.type("je")
    expect(page.get_by_role("dialog").get_by_label("Fact")).to_have_value(VAT)


def test_the_first_page_says_what_stats_says(repo, page):
    memory_id = repo.lore.remember("A cart holds at most 40 items.").id
    repo.lore.correct(memory_id, FACT, citations=CITE)
    assert FACT in Agent(repo.enable()).start()
    tokens = eventually(lambda: repo.lore.stats().worth.tokens_injected)
    page.goto("/")
    said = [f"{tokens:,} tokens injected", "0 false", "1 fact mended", "0 omissions", "0 hooks"]
    expect(page.locator("#worth p")).to_contain_text(said)


def test_the_feed_is_live_and_its_filters_keep_what_matters(repo, page):
    page.clock.install()
    page.goto("/feed")
    expect(page.locator("#pulse")).to_have_text("Live")
    memory_id = repo.open(agent="claude-code").remember(FACT, citations=CITE).id
    expect(page.locator(".event")).to_contain_text([FACT])
    page.get_by_role("button", name="Pause").click()
    repo.facts("cart items")
    repo.edit("src/cart.py", "S = 50", "S = limit()")
    repo.commit()
    repo.verdicts()
    eventually(lambda: repo.statuses() == ["stale"])
    repo.lore.confirm(memory_id)
    repo.lore.forget(memory_id, reason="It is a setting now.")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".verb")).to_contain_text(["Forgotten", "Used", "Stored"])
    page.get_by_label("Type").select_option("No uses or checks")
    expect(page.locator(".verb")).to_have_text(["Forgotten", "Confirmed", "Went stale", "Stored"])
    expect(page.locator(".what").first).to_have_js_property(
        "innerText", f"{FACT}\nIt is a setting now."
    )
    page.clock.fast_forward("02:00:30")
    expect(page.locator("time").first).to_have_text("2 h ago")

    page.goto(f"/feed?through={repo.lore.position()}")
    page.get_by_label("Agent").fill("Claude")
    expect(page.locator(".verb")).to_have_text(["Stored"])
    page.get_by_role("link", name="Back to the newest").click()
    expect(page).to_have_url("/feed?agent=Claude")


def test_the_slider_shows_another_moment(repo, page):
    repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=9)).remember(FACT)
    page.goto("/")
    page.get_by_role("slider").press("Home")
    expect(page.get_by_text("Nothing was remembered by then")).to_be_visible()
    page.get_by_label("Exact time").fill(f"{datetime.now(UTC) + timedelta(days=20):%Y-%m-%dT%H:%M}")
    expect(page.get_by_role("link", name="Expired 1")).to_be_visible()
    expect(page.get_by_role("link", name="SQL")).to_have_attribute("href", re.compile("at="))
    page.get_by_role("button", name="Now").click()
    expect(page.locator(".row")).to_contain_text([FACT])
    expect(page).to_have_url("/")


def test_the_sql_box_shows_only_the_answer_to_its_query(repo, page):
    repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=9)).remember(MARKUP)
    page.goto("/sql")
    query, cells = page.get_by_label("Query"), page.locator(".result th, .result td")
    query.fill(f'SELECT fact AS "{MARKUP}" FROM memories')
    page.keyboard.press("Control+Enter")
    expect(cells).to_have_text([MARKUP, MARKUP])
    query.fill("SELECT 0::DECIMAL(18, 8) AS zero")
    expect(page.get_by_text("This is the answer to the one before")).to_be_visible()
    page.get_by_role("slider").press("ArrowLeft")
    expect(cells).to_have_text(["zero", "0.00000000"])
    expect(page.locator("#not-run")).to_be_hidden()
    for text, says in (
        ("SELECT 1 -- " + "x" * 10_000, "This has 10,012 characters, and the limit is 10,000."),
        ("SELECT $name -- " + "語" * 9_000, "This page takes no parameters"),
    ):
        query.fill(text)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text(says)
        expect(cells).to_have_count(0)


def test_after_a_restart_no_tab_goes_on_with_an_old_answer(repo, serve, console, page):
    memory_id = repo.lore.remember(FACT).id
    feed, memory = page.context.new_page(), page.context.new_page()
    feed.goto("/feed")
    memory.goto(f"/memories/{memory_id}")
    page.goto("/sql?q=SELECT+41")
    console.stop()
    page.get_by_label("Query").fill("SELECT 42")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answer")).to_have_text(
        "The console does not answer. Is it still running?"
    )
    expect(feed.locator("#pulse")).to_have_text("Reconnecting")
    expect(memory.locator("#lost")).to_contain_text("does not answer")

    again = serve(repo, port=urlsplit(console.url).port)
    for tab in (feed, memory, page):
        expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_label("Token").fill(f"{again.url}/?token={again.keys.token}")
    page.keyboard.press("Enter")
    expect(page.locator(".result td")).to_have_text("42")


def test_every_page_shows_text_as_text_and_is_legible_when_narrow(repo, page):
    path, long_word = "src/<b>.py", "w" * 150
    repo.commit({path: f"BANNER = '{MARKUP}'  # Shown.\nLIMIT = int(5)\n"})
    said = {"subject": MARKUP, "reason": MARKUP, "tags": [MARKUP], "citations": [f"{path}:1-2"]}
    memory = repo.open(agent=MARKUP).remember(f"{MARKUP}\u202e {long_word}", **said)
    repo.edit(path, "(5)", "(6)")
    for fact in (FACT, RIVAL):
        repo.lore.remember(fact, citations=CITE if fact == FACT else ())
    page.set_viewport_size({"width": 360, "height": 700})
    for address in ("/", f"/memories/{memory.id}", "/review", "/feed", "/charts", "/sql"):
        page.goto(address)
        if address not in ("/charts", "/sql"):
            expect(page.locator("main")).to_contain_text(f"{MARKUP}\\u202e")
        assert page.locator("main img, main b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate(UNLABELLED) == []
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(FAINT_TEXT) == [], (address, scheme)

    assert page.evaluate(SHOWS_THE_NAMES_END)
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
