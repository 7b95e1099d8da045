"""The console in a real Chromium. A script error, or a request to another host, fails any test."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need
from tests.support.repos import CITE, FACT, WAIT_SECONDS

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


@pytest.fixture(scope="module")
def browser():
    """Only for this module: while Playwright runs, so does an event loop in this thread."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "There is no chromium on PATH. Install it to test the console.")
    expect.set_options(timeout=WAIT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, console):
    context, faults = browser.new_context(base_url=console.url, color_scheme="light"), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(console.url) or faults.append(sent.url))
    name, _, value = console.cookie.partition("=")
    context.add_cookies([{"name": name, "value": value, "url": console.url}])
    yield page
    context.close()
    assert faults == []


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


def test_the_inbox_is_worked_off_by_keyboard(repo, page):
    repo.lore.remember("Prices are in EUR.", citations="src/cart.py:4")
    repo.lore.remember(FACT, citations=CITE)
    repo.lore.remember(SHIPPING, citations="src/cart.py:12")
    for old, new in (('"EUR"', 'str("EUR")'), ("S = 50", "S = 80"), ("5000", "7000")):
        repo.edit("src/cart.py", old, new)
    page.goto("/review")
    expect(page.locator("#review-count")).to_have_text("3")
    expect(page.locator(".inbox-item").nth(1).locator(".diff mark")).to_have_text(["50", "80"])

    page.keyboard.type("jc")
    expect(page.locator("#toast")).to_have_text("Confirmed.")
    page.keyboard.press("e")
    form = page.get_by_role("dialog")
    form.get_by_label("Fact").fill(RIVAL)
    form.get_by_label("Citations").fill("src/none.py:1")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("src/none.py")
    form.get_by_label("Citations").clear()
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Corrected.")
    page.keyboard.press("x")
    page.keyboard.type("It changes every season.\n")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    left = [(each.fact, each.verdict) for each in repo.lore.check()]
    assert left == [("Prices are in EUR.", "valid"), (RIVAL, "valid")]


def test_conflicts_are_resolved_side_by_side(repo, page):
    for fact in (FACT, RIVAL, SHIPPING, "Shipping is free from 9000 cents."):
        repo.lore.remember(fact)
    page.goto("/review")
    one, other = (page.locator(".sides section").filter(has_text=each) for each in (FACT, RIVAL))
    assert one.bounding_box()["y"] == other.bounding_box()["y"]
    other.get_by_role("button", name="Keep this one").click()
    expect(page.locator(".inbox-item")).to_have_count(1)
    page.get_by_role("button", name="Replace both").click()
    page.get_by_role("textbox", name="Fact").fill("Shipping is never free.")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [each.fact for each in repo.lore.list()] == [RIVAL, "Shipping is never free."]


def test_the_feed_is_live(repo, page):
    page.goto("/feed")
    expect(page.locator("#pulse")).to_have_text("Live")
    memory_id = repo.lore.remember(FACT).id
    expect(page.locator(".event")).to_contain_text([FACT])
    page.get_by_role("button", name="Pause").click()
    repo.lore.forget(memory_id)
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".verb")).to_have_text(["Forgotten", "Stored"])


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


def test_the_sql_box_answers_with_text(repo, page):
    repo.lore.remember(MARKUP)
    page.goto("/sql")
    page.get_by_label("Query").fill(f'SELECT fact AS "{MARKUP}" FROM memories')
    page.keyboard.press("Control+Enter")
    expect(page.locator(".result th, .result td")).to_have_text([MARKUP, MARKUP])
    page.get_by_label("Query").fill("SELEC 1")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("SELEC")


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

    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
