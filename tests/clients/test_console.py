"""The console, in Debian's Chromium. Screenshots go to target/tools/screenshots."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from relay import LosingRelay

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


def agree(page, name, verb):
    press(page, name)
    press(page, verb)


def centre_of(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    button.hover()
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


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
    agree(page, f"Delete {second}", "Delete")
    expect(rows).to_have_count(2)
    expect(page.get_by_role("button", name=f"Lock {first}")).to_be_visible()
    assert server.bodies("PAY.IN") == [MARKUP, "<pay>5</pay>"]

    press(page, "Back up APP1")
    expect(page.locator("#notice")).to_have_text("APP1 is backed up, with 2 messages.")
    agree(page, "Fail APP1", "Fail")
    expect(page.locator("#messages-note")).to_contain_text("2373")
    send(page, "refused")
    expect(page.locator("#sent")).to_contain_text("2373 MQRC_CF_STRUC_FAILED")
    agree(page, "Fail MQ02", "Fail")
    expect(page.locator("#members")).to_contain_text("stopped")
    page.screenshot(path=SCREENSHOTS / "failed.png", full_page=True)
    press(page, "Restart MQ02")
    press(page, "Recover APP1")
    expect(page.locator("#events")).to_contain_text("APP1 recovered, with 2 messages")
    expect(rows).to_have_count(2)

    press(page, "Purge…")
    page.keyboard.press("Escape")
    assert len(server.bodies("PAY.IN")) == 2
    agree(page, "Purge…", "Purge")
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


def test_sends_back_the_chosen_poison_then_what_the_search_found_then_all(start, visit):
    server = start("pipeline", "--set", "layouts.threshold.queues.BILLING.IN.bothresh=1")
    ids = server.run("put", "BILLING.IN", "a", "b", "c", "d").split()
    path = "/api/v1/organizations/o/environments/e/destinations/BILLING.IN/messages?lockTtl=1&batchSize=4"
    assert len(json.loads(server.get(path))) == 4
    page = visit(server, "BILLING.POISON")
    rows = page.locator("#messages tr:not(.gone)")
    expect(rows).to_have_count(4)

    page.get_by_role("button", name=f"Send back {ids[0]}").dblclick()
    page.locator("#agree").dblclick(delay=50)
    expect(rows).to_have_count(3)
    assert server.bodies("BILLING.IN") == ["a"]

    page.get_by_label("Message id").fill(ids[2])
    page.get_by_label("Message id").press("Enter")
    expect(rows).to_have_count(1)
    agree(page, "Send all back", "Send back")
    expect(rows).to_have_count(0)
    assert server.bodies("BILLING.IN") == ["a", "c"]

    page.get_by_label("Message id").fill("")
    page.get_by_label("Message id").press("Enter")
    agree(page, "Send all back", "Send back")
    expect(page.locator("#notice")).to_have_text("2 messages sent back.")


def test_a_double_press_acts_once(server, visit):
    ids = server.run("put", "PAY.IN", "first", "second", "third").split()
    page = visit(server, "PAY.IN")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))

    page.get_by_role("button", name=f"Delete {ids[0]}").dblclick(delay=50)
    expect(page.locator("#question")).to_contain_text(f"Delete message {ids[0]} from PAY.IN?")
    expect(page.locator("#excerpt")).to_have_text("first")
    page.screenshot(path=SCREENSHOTS / "question.png")
    assert server.bodies("PAY.IN") == ["first", "second", "third"]
    page.locator("#agree").dblclick(delay=50)
    expect(page.locator("#notice")).to_have_text(f"Message {ids[0]} is deleted.")
    expect(page.locator("#confirm")).to_be_hidden()

    # The second click comes only after the first has been answered.
    page.locator("#body").fill("clicked")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator("#messages")).to_contain_text("clicked")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.locator("#body").fill("held down")
    for key in ["Control", "Enter", "Enter", "Enter"]:
        page.keyboard.down(key)
    page.keyboard.up("Enter")
    page.keyboard.up("Control")
    expect(page.locator("#messages")).to_contain_text("held down")

    page.locator("#body").fill("pressed twice")
    page.locator("#send").evaluate("form => { form.requestSubmit(); form.requestSubmit(); }")
    expect(page.locator("#messages")).to_contain_text("pressed twice")
    assert len(posts) == 3
    assert server.bodies("PAY.IN") == ["second", "third", "clicked", "held down", "pressed twice"]


def test_rows_keep_their_places_under_the_pointer(server, visit):
    ids = server.run("put", "PAY.IN", "taken", "aimed at", "below").split()
    page = visit(server, "PAY.IN")
    aim = centre_of(page, f"Delete {ids[1]}")
    assert server.run("get", "PAY.IN") == "taken"
    page.evaluate("dispatchEvent(new Event('changed'))")
    expect(page.locator("#messages tr.gone")).to_contain_text("taken")
    page.screenshot(path=SCREENSHOTS / "gone.png")

    page.mouse.click(*aim)
    expect(page.locator("#excerpt")).to_have_text("aimed at")
    # Behind the question, a consumer takes it and the next moves into its place.
    assert server.run("get", "PAY.IN") == "aimed at"
    page.evaluate("dispatchEvent(new Event('changed'))")
    expect(page.locator("#messages tr:not(.gone)")).to_have_count(1)
    press(page, "Delete")
    expect(page.locator("#notice")).to_contain_text("Nothing is deleted.")
    assert server.bodies("PAY.IN") == ["below"]


def test_a_hung_server_leaves_state_and_outcome_unknown_until_it_answers(server, visit):
    page = visit(server, "PAY.IN")
    with server.hung():
        send(page, "patient")
        press(page, "Back up APP1")
        expect(page.locator("#link")).to_contain_text("State unknown")
        expect(page.locator("#sent")).to_contain_text("Outcome unknown")
        expect(page.locator("#notice")).to_contain_text("Back up APP1. Outcome unknown")
        page.screenshot(path=SCREENSHOTS / "hung.png", full_page=True)
        send(page, "patient")
    expect(page.locator("#link")).to_have_text("live")
    expect(page.locator("#sent")).to_contain_text("Sent as")
    expect(page.locator("#notice")).to_contain_text("APP1 is backed up")
    assert server.bodies("PAY.IN") == ["patient"]


def test_a_lost_answer_leaves_the_outcome_unknown_and_nothing_is_done_twice(server, visit):
    doomed = server.run("put", "PAY.IN", "doomed").strip()
    with LosingRelay(server.http) as relay:
        page = visit(replace(server, http=relay.address), "PAY.IN")
        agree(page, f"Delete {doomed}", "Delete")
        expect(page.locator("#notice")).to_contain_text(f"Delete {doomed}. Outcome unknown: the server gave no answer")
        send(page, "unanswered")
        expect(page.locator("#sent")).to_contain_text("Outcome unknown: the server gave no answer")
    assert server.bodies("PAY.IN") == ["unanswered"]


def test_works_behind_a_login(secured, visit):
    login = {"username": "ops", "password": "secret"}
    page = visit(secured[0], "PAY.IN", ignore_https_errors=True, http_credentials=login)
    send(page, "allowed")
    expect(page.locator("#messages")).to_contain_text("allowed")
