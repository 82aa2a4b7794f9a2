"""The console, in Debian's Chromium. Screenshots go to target/tools/screenshots."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = Path(shutil.which("plexq")).parent.parent / "tools" / "screenshots"
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a console. At the end, no script may have failed and nothing may have come from elsewhere."""
    trouble, contexts = [], []

    def visit(server, queue, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: server.http in request.url or trouble.append(request.url))
        page.goto(f"{'https' if options.get('ignore_https_errors') else 'http'}://{server.http}/?queue={queue}")
        expect(page.locator("#link")).to_have_text("live")
        return page

    expect.set_options(timeout=30_000)
    yield visit
    for context in contexts:
        context.close()
    assert trouble == []


def press(page, name):
    """By keyboard, once it can be pressed."""
    button = page.get_by_role("button", name=name, exact=True)
    expect(button).to_be_enabled()
    button.press("Enter")


def send(page, body, kind="Text", persistence="Persistent"):
    page.get_by_label("Format").select_option(label=kind)
    page.get_by_label("Persistence").select_option(label=persistence)
    page.locator("#body").fill(body)
    page.locator("#body").press("Control+Enter")


def test_sends_browses_returns_fails_recovers_and_purges(start, visit):
    server = start("--set", "layouts.mixed.structures.APP1.recauto=false")
    page = visit(server, "PAY.IN")
    rows = page.locator("#messages tr")
    for count, (body, kind) in enumerate([(MARKUP, "Text"), ('{"pay": 5}', "JSON"), ("<pay>5</pay>", "XML")], 1):
        send(page, body, kind)
        expect(rows).to_have_count(count)
    expect(page.locator("#sent")).to_contain_text("Sent as")
    expect(rows.first).to_contain_text(MARKUP)
    send(page, "<open>", "XML")
    expect(page.locator("#sent")).to_have_text("Not sent: the body is not well-formed XML")

    first, second, _ = (line.split()[0] for line in server.run("browse", "PAY.IN").splitlines())
    press(page, f"Lock {first}")
    expect(page.get_by_role("button", name=f"Return {first}")).to_be_focused()
    assert len(server.bodies("PAY.IN")) == 2
    page.screenshot(path=SCREENSHOTS / "wide.png", full_page=True)
    page.keyboard.press("Enter")
    press(page, f"Delete {second}")
    expect(rows).to_have_count(2)
    expect(page.get_by_role("button", name=f"Lock {first}")).to_be_visible()
    assert server.bodies("PAY.IN") == [MARKUP, "<pay>5</pay>"]

    press(page, "Back up APP1")
    expect(page.locator("#notice")).to_have_text("APP1 is backed up, with 2 messages.")
    press(page, "Fail APP1")
    expect(page.locator("#messages-note")).to_contain_text("2373")
    send(page, "refused")
    expect(page.locator("#sent")).to_contain_text("2373 MQRC_CF_STRUC_FAILED")
    press(page, "Fail MQ02")
    expect(page.locator("#members")).to_contain_text("stopped")
    page.screenshot(path=SCREENSHOTS / "failed.png", full_page=True)
    press(page, "Restart MQ02")
    press(page, "Recover APP1")
    expect(page.locator("#events")).to_contain_text("APP1 recovered, with 2 messages")
    expect(rows).to_have_count(2)

    press(page, "Purge…")
    page.keyboard.press("Escape")
    assert len(server.bodies("PAY.IN")) == 2
    press(page, "Purge…")
    press(page, "Purge")
    expect(rows).to_have_count(0)
    assert page.title() == "plexq QSG1"


def test_pages_searches_and_shows_any_body_on_a_narrow_window(server, visit, tmp_path):
    (tmp_path / "binary").write_bytes(bytes(range(255, -1, -1)) * 12_000)
    binary = server.run("put", "QUOTE.IN", "--file", tmp_path / "binary", "--property", f"<i>={MARKUP}").strip()
    server.run("put", "QUOTE.IN", script="\u202eturned" + "W" * 3_000_000)
    ids = server.run("put", "QUOTE.IN", *map(str, range(10))).split()
    server.run("mqsc", script="ALTER QLOCAL(QUOTE.IN) DESCR('<u>quotes</u>')")
    page = visit(server, "QUOTE.IN", viewport={"width": 360, "height": 740}, color_scheme="dark")
    rows = page.locator("#messages tr")
    expect(page.locator("#queues")).to_contain_text("<u>quotes</u>")
    expect(rows.nth(1)).to_contain_text("\\u{202e}turned")

    press(page, binary)
    expect(page.locator("#content")).to_contain_text("ff fe fd")
    expect(page.locator("#content-note")).to_have_text("These are the first 64 KiB of 2.9 MiB.")
    page.screenshot(path=SCREENSHOTS / "viewer.png")
    press(page, "Close")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_label("Page size").select_option("10")
    expect(rows).to_have_count(10)
    press(page, "Next")
    expect(rows).to_have_count(2)
    page.get_by_label("Message id").fill(ids[4])
    page.get_by_label("Message id").press("Enter")
    expect(rows).to_have_count(1)
    page.get_by_label("Commands").fill("DISPLAY QLOCAL(QUOTE.IN) CURDEPTH DESCR")
    press(page, "Run")
    expect(page.locator("#replies")).to_contain_text("DESCR(<u>quotes</u>) CURDEPTH(12)")
    page.screenshot(path=SCREENSHOTS / "narrow.png", full_page=True)


def test_sends_poison_back(start, visit):
    server = start("pipeline", "--set", "layouts.threshold.queues.BILLING.IN.bothresh=1")
    server.run("put", "BILLING.IN", "bad")
    path = "/api/v1/organizations/o/environments/e/destinations/BILLING.IN/messages?lockTtl=1"
    assert json.loads(server.get(path))[0]["body"] == "bad"
    page = visit(server, "BILLING.POISON")
    press(page, "Send all back")
    expect(page.locator("#notice")).to_have_text("1 message sent back.")
    assert server.bodies("BILLING.IN") == ["bad"]


def test_works_behind_a_login(secured, visit):
    login = {"username": "ops", "password": "secret"}
    page = visit(secured[0], "PAY.IN", ignore_https_errors=True, http_credentials=login)
    send(page, "allowed")
    expect(page.locator("#messages")).to_contain_text("allowed")
