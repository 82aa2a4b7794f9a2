"""Every kind of report can be read on a phone, on a desk and on paper."""

import subprocess

import pytest

LONG = "a-flow-whose-name-goes-on-and-on-and-differs-only-at-its-end"
SCENARIO = f"""
run = {{ duration = "20s", since_backup = "1m", starts = "2026-10-30T11:59:50" }}
flows.{LONG}-1 = {{ queue = "PAY.IN", persistent = true, rate = 20 }}
flows.{LONG}-2 = {{ queue = "A.QUEUE.WITH.A.NAME.OF.FORTY.EIGHT.CHARACTERS.XY", rate = 20 }}
events = [{{ at = "5s", fail = "facility:CFA" }}]

[layouts.one-facility]
facilities = {{ CFA = {{}}, CFB = {{}} }}
structures.APP1 = {{ recover = true, preflist = ["CFA"] }}
queues."PAY.IN".cfstruct = "APP1"
queues."A.QUEUE.WITH.A.NAME.OF.FORTY.EIGHT.CHARACTERS.XY".cfstruct = "APP1"

[layouts.two-facilities]
extends = "one-facility"
structures.APP1.preflist = ["CFA", "CFB"]
"""
REPORTS = {
    "compare": ["compare", "--profile", "z16"],
    "sweep": ["sweep", "--profile", "z16", "--out", "points", "--vary", "run.since_backup=1m,2m"],
    "size": ["size", "--outage", "1m"],
    "backup-plan": ["backup-plan", "--target", "1m"],
    "advise": ["advise"],
}
# Each piece of visible text that is too small, or that lies outside the page or a box that clips it.
FAULTS = """() => {
  const faults = [];
  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  let seen = 0;
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const range = document.createRange();
    range.selectNodeContents(text);
    const box = range.getBoundingClientRect();
    if (!text.data.trim() || box.width === 0) continue;
    seen += 1;
    if (text.parentElement.closest("svg")) faults.push("scales with a chart: " + text.data);
    if (parseFloat(getComputedStyle(text.parentElement).fontSize) < 11) faults.push("small: " + text.data);
    if (box.left < -0.5 || box.right > width + 0.5) faults.push("outside: " + text.data);
    if (text.data.includes("\\u2026")) faults.push("shortened: " + text.data);
    for (let outer = text.parentElement; outer !== document.body; outer = outer.parentElement) {
      const clips = getComputedStyle(outer).overflowX !== "visible";
      if (clips && outer.scrollWidth > outer.clientWidth) faults.push("cut off: " + text.data);
    }
  }
  return seen > 40 ? faults : ["there is hardly any text"];
}"""


def write_report(directory, command, scenario):
    report = directory / "report.html"
    words = ["plexq", command[0], scenario, *command[1:], "--report", report]
    done = subprocess.run(words, check=False, capture_output=True, cwd=directory)
    assert done.returncode in (0, 1), done.stderr
    return report


@pytest.mark.parametrize("kind", REPORTS)
def test_no_text_is_small_or_cut_off(browser, tmp_path, kind):
    (tmp_path / "scenario.toml").write_text(SCENARIO)
    page = browser.new_page()
    page.goto(write_report(tmp_path, REPORTS[kind], tmp_path / "scenario.toml").as_uri())
    for summary in page.locator("summary").all():
        summary.click()
    # The last is A4 within its margins.
    for width, media in [(390, "screen"), (1280, "screen"), (700, "print")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(FAULTS) == [], (width, media)
    page.close()


def test_the_first_screen_has_the_answer_the_outages_and_the_exposure(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    (tmp_path / "scenario.toml").write_text(SCENARIO)
    page.goto(write_report(tmp_path, REPORTS["compare"], tmp_path / "scenario.toml").as_uri())
    exposure = page.locator("figure", has_text="Outage by the time of the failure").first
    for part in [page.locator(".answer"), page.locator(".bars").first, exposure]:
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 800
    bars = [bar.bounding_box()["width"] for bar in page.locator(".bars").first.locator(".track span").all()]
    assert page.locator(".endless").first.bounding_box()["width"] == max(bars) > min(bars)

    folded = page.locator("details table").first
    assert not folded.is_visible()
    page.emulate_media(media="print")
    assert folded.evaluate("table => table.checkVisibility()")
    page.close()
