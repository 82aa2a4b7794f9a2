// Starts the console, and keeps it up to date while it can be seen.

import { causeOf } from "./api.js";
import { browse, refreshBrowser, startBrowser } from "./browser.js";
import { find, say } from "./dom.js";
import { startForms } from "./forms.js";
import { refreshOverview } from "./overview.js";

/**
 * Runs `work` now, after each change, and `seconds()` after its last run; 0 is never. Runs do not overlap.
 * @param {() => Promise<void>} work
 * @param {() => number} seconds
 */
function keepFresh(work, seconds) {
  let [timer, running, isWanted] = [0, false, false];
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

const overview = () =>
  refreshOverview().then(
    () => say("link", "live", "good"),
    (error) => say("link", `Not up to date: ${causeOf(error)}`, "bad"),
  );

startBrowser();
startForms();
const linked = new URLSearchParams(location.search).get("queue");
if (linked) browse(linked);
const refresh = find("refresh", HTMLSelectElement);
refresh.onchange = keepFresh(refreshBrowser, () => Number(refresh.value));
find("queue-filter", HTMLInputElement).oninput = keepFresh(overview, () => 1);
