"""The console, in Debian's Chromium. Screenshots go to target/tools/screenshots."""

import json
import re
import shutil
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect
from relay import LosingRelay

SCREENSHOTS = Path(shutil.which("plexq")).parent.parent / "tools" / "screenshots"
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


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
    expect(page.locator("#queues tr", has_text="PAY.IN")).to_contain_text("unknown")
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
    expect(rows.nth(1)).to_contain_text("‹U+202E›turned")

    press(page, binary)
    expect(page.locator("#content")).to_contain_text("ff fe fd")
    expect(page.locator("#content-note")).to_have_text("These are the first 64 KiB of 2.9 MiB.")
    page.screenshot(path=SCREENSHOTS / "viewer.png")
    press(page, "Close")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_label("Page size").select_option("10")
    expect(rows).to_have_count(10)
    expect(page.locator("#messages-note")).to_have_text("Page 1 of 2, with 12 messages available.")
    press(page, "Next")
    expect(rows).to_have_count(2)
    expect(rows.first).to_be_in_viewport()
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


def test_shows_clients_calls_among_the_faults_and_can_pause(start, visit):
    server = start("--fault", "queue-full before put 2 for ever")
    page = visit(server, "PAY.IN")
    url = f"http://{server.http}/ibmmq/rest/v2/messaging/qmgr/QSG1/queue/PAY.IN/message"
    headers = {"ibm-mq-rest-csrf-token": "", "content-type": "text/plain"}
    assert [page.request.post(url, data="pay", headers=headers).ok for _ in range(2)] == [True, False]
    failures = ["put PAY.IN: 2053 MQRC_Q_FULL", "FAULT: the queue fills up just before the second put"]
    expect(page.locator("#trace .bad")).to_contain_text(failures)
    expect(page.locator("#trace")).to_contain_text("outside syncpoint: ok")
    page.get_by_label("Pause").check()
    server.run("fail", "member:MQ03")
    expect(page.locator("#events")).to_contain_text("MQ03 has ended")
    expect(page.locator("#trace")).not_to_contain_text("MQ03 has ended")
    page.get_by_label("Pause").uncheck()
    expect(page.locator("#trace")).to_contain_text("MQ03 has ended")
    page.screenshot(path=SCREENSHOTS / "console-trace.png", full_page=True)


def test_deletes_and_purges_beside_an_exclusive_consumer_and_keeps_a_lock_that_it_cannot_delete(server, visit):
    server.run("mqsc", script="DEFINE QLOCAL(SOLE) QSGDISP(SHARED) CFSTRUCT(APP1) INDXTYPE(CORRELID)")
    ids = server.run("put", "SOLE", "locked", "deleted", "purged").split()
    with socket.create_connection(server.stomp_address[0]) as consumer:
        consumer.sendall(b"CONNECT\naccept-version:1.2\nhost:localhost\n\n\0")
        consumer.sendall(b"SUBSCRIBE\nid:1\ndestination:SOLE\nselector:JMSCorrelationID='none'\n\n\0")
        page = visit(server, "SOLE")
        expect(page.locator("#queues tr", has_text="SOLE").locator("td").last).to_have_text("1")
        press(page, f"Lock {ids[0]}")
        expect(page.locator("#messages")).to_contain_text("locked for")
        agree(page, f"Delete {ids[1]}", "Delete")
        expect(page.locator("#notice")).to_have_text(f"Message {ids[1]} is deleted.")
        agree(page, "Purge…", "Purge")
        expect(page.locator("#notice")).to_have_text("1 message purged from SOLE.")
        server.run("mqsc", script="ALTER QLOCAL(SOLE) GET(DISABLED)")
        lock = json.loads(server.get("/plexq/v1/queues/SOLE/locks"))["messages"][0]["lock"]
        url = f"http://{server.http}/plexq/v1/queues/SOLE/locks/{lock}?remove=true"
        assert not page.request.delete(url, headers={"ibm-mq-rest-csrf-token": ""}).ok
        server.run("mqsc", script="ALTER QLOCAL(SOLE) GET(ENABLED)")
        assert server.bodies("SOLE") == []
        agree(page, f"Delete {ids[0]}", "Delete")
        expect(page.locator("#notice")).to_have_text(f"Message {ids[0]} is deleted.")


def test_shows_and_mends_a_lost_link_and_a_failed_data_set_and_says_what_was_lost(server, visit):
    kept = server.run("put", "PAY.IN", "kept\x01", "--persistent").strip()
    server.run("put", "QUOTE.IN", "lost")
    page = visit(server, "PAY.IN")
    page.get_by_label("Refresh").select_option("0")
    server.run("fail", "link:MQ02:CF2")
    server.run("fail", "smds:APP1:MQ03")
    expect(page.locator("#members .bad")).to_have_text("1 link lost")
    expect(page.locator("#structures tr", has=page.locator(".bad"))).to_contain_text("failed data set on MQ03")
    page.screenshot(path=SCREENSHOTS / "broken.png", full_page=True)
    press(page, "Restore links MQ02")
    agree(page, "Recover APP1", "Recover")
    expect(page.locator("#events")).to_contain_text("APP1 recovered, with 1 message")
    expect(page.locator("#members .bad, #structures .bad")).to_have_count(0)
    expect(page.locator("#events")).to_contain_text("losing 1 non-persistent message; its recovery is to bring back 1")
    expect(page.locator("#events li").last).to_have_text(re.compile(r"^\d{4}-\d\d-\d\d [\d:.]+the server has started$"))

    press(page, kept)
    expect(page.locator("#descriptor")).to_contain_text("PersistencepersistentSize5 bytes")
    expect(page.locator("#content")).to_have_text("kept‹01›")
    press(page, "Close")
    page.get_by_label("Commands").fill("DISPLAY GROUP\nDISPLAY QLOCAL(ABSENT) NONSENSE")
    press(page, "Run")
    expect(page.locator("#replies span")).to_have_class(["", "bad"])


def test_a_read_only_user_sees_no_buttons_and_a_failed_sign_in_is_a_page(start, visit, browser, tmp_path):
    users = tmp_path / "users.toml"
    users.write_bytes(subprocess.check_output(["plexq", "user", "eye", "--role", "read-only"], input=b"secret\n"))
    server = start("--users", users)
    page = visit(server, "PAY.IN", http_credentials={"username": "eye", "password": "secret"})
    expect(page.get_by_text("Your role is read-only")).to_be_visible()
    expect(page.locator("#queues")).to_contain_text("PAY.IN")
    expect(page.locator("button:visible:not(.link)")).to_have_text(["Run"])
    expect(page.locator(".bad:visible")).to_have_count(0)
    page.screenshot(path=SCREENSHOTS / "read-only.png", full_page=True)

    with browser.new_context(http_credentials={"username": "eye", "password": "wrong"}) as context:
        stranger = context.new_page()
        assert stranger.goto(f"http://{server.http}/").status == 401
        expect(stranger.locator("h1")).to_have_text("You are not signed in")


def test_a_search_leaves_out_other_locked_messages(server, visit):
    locked, sought = server.run("put", "PAY.IN", "locked", "sought").split()
    page = visit(server, "PAY.IN")
    press(page, f"Lock {locked}")
    expect(page.locator("#messages")).to_contain_text("locked for")
    page.get_by_label("Message id").fill(sought)
    page.get_by_label("Message id").press("Enter")
    expect(page.locator("#messages tr")).to_have_text([re.compile("sought")])


def test_a_row_that_was_locked_before_a_recovery_says_that_its_lock_has_lapsed(server, visit):
    _, doomed = server.run("put", "PAY.IN", "kept", "doomed", "--persistent").split()
    page = visit(server, "PAY.IN")
    press(page, f"Lock {doomed}")
    expect(page.locator("#messages")).to_contain_text("locked for")
    press(page, f"Delete {doomed}")
    expect(page.locator("#confirm")).to_be_visible()
    server.run("fail", "structure:APP1")
    server.run("restart", "structure:APP1")
    press(page, "Delete")
    expect(page.locator("#notice")).to_contain_text("lapsed")
    expect(page.get_by_role("button", name=f"Lock {doomed}")).to_be_visible()
    assert server.bodies("PAY.IN") == ["kept", "doomed"]


def test_events_have_a_zone_and_mark_a_restart_of_the_server(start, visit):
    first = start()
    page = visit(first, "PAY.IN")
    expect(page.locator("#events-title")).to_have_text("Events UTC")
    first.process.terminate()
    first.process.wait(60)
    start(http=first.http)
    expect(page.locator("#events")).to_contain_text("the server has started again")
