// Starts the console, and keeps it up to date while it can be seen.

import { ignoreRepeatedPresses } from "./actions.js";
import { FORBIDDEN, PATIENCE_MS, Refusal, causeOf } from "./api.js";
import { browse, refreshBrowser, startBrowser } from "./browser.js";
import { find, say } from "./dom.js";
import { startForms } from "./forms.js";
import { refreshOverview } from "./overview.js";
import { release } from "./table.js";

const OVERVIEW_SECONDS = 1;

/** @type {number | undefined} */
let silenceTimer;

/**
 * Runs `work` now, after each change, and `seconds()` after its last run; 0 is never. Runs do not overlap.
 * @param {() => Promise<void>} work
 * @param {() => number} seconds
 */
function keepFresh(work, seconds) {
  let timer = 0;
  let running = false;
  let isWanted = false;
  const run = async () => {
    clearTimeout(timer);
    isWanted = true;
    if (running || document.hidden) return;
    running = true;
    while (isWanted) {
      isWanted = false;
      await work();
    }
    running = false;
    if (seconds() > 0) timer = setTimeout(run, 1000 * seconds());
  };
  addEventListener("changed", run);
  document.addEventListener("visibilitychange", run);
  void run();
  return run;
}

/** @param {string} cause */
function showUnknown(cause) {
  clearTimeout(silenceTimer);
  say("link", `State unknown: ${cause}. What is shown may be out of date.`, "unknown");
  document.body.classList.add("stale");
}

/** @param {number} milliseconds */
function expectAnswerWithin(milliseconds) {
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(() => showUnknown("the server has not answered"), milliseconds);
}

async function overview() {
  try {
    await refreshOverview();
    say("link", "live", "good");
    document.body.classList.remove("stale");
    expectAnswerWithin(1000 * OVERVIEW_SECONDS + PATIENCE_MS);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === FORBIDDEN)) return showUnknown(causeOf(error));
    clearTimeout(silenceTimer);
    document.body.dataset.role = "messaging";
    say("link", "The console needs the role admin or read-only.", "note");
  }
}

expectAnswerWithin(PATIENCE_MS);
ignoreRepeatedPresses();
startBrowser();
startForms();
const linked = new URLSearchParams(location.search).get("queue");
if (linked) browse(linked);
const refresh = find("refresh", HTMLSelectElement);
refresh.onchange = keepFresh(refreshBrowser, () => Number(refresh.value));
const refreshOverviewNow = keepFresh(overview, () => OVERVIEW_SECONDS);
find("queue-filter", HTMLInputElement).oninput = () => {
  release("queues");
  return refreshOverviewNow();
};
