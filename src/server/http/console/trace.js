// Clients' calls, among the faults and the group's events.

import { ask } from "./api.js";
import { find, make } from "./dom.js";
import { moment, visible } from "./text.js";

/** @import { TraceEntry } from "./api.js" */

const MOST_ENTRIES = 200;
/** An empty queue, and a buffer that is too short, are no failures. */
const USUAL_REASONS = [0, 2033, 2080];

let nextEntry = 0;

/** @param {boolean} isNewServer It numbers its entries afresh. */
export async function refreshTrace(isNewServer) {
  if (isNewServer) nextEntry = 0;
  if (find("trace-paused", HTMLInputElement).checked) return;
  show(await ask("GET", ["trace"], { from: nextEntry, limit: MOST_ENTRIES }));
}

/** @param {{entries: TraceEntry[], next: number}} answer */
function show({ entries, next }) {
  const list = find("trace", HTMLOListElement);
  // Entries have been missed, so those that are shown would not lead up to these.
  if (next - nextEntry > entries.length) list.replaceChildren();
  for (const entry of entries) {
    list.prepend(make("li", "", make("time", "", moment(entry.time)), make("span", classOf(entry), visible(entry.text))));
  }
  while (list.children.length > MOST_ENTRIES) list.lastElementChild?.remove();
  nextEntry = next;
}

/** @param {TraceEntry} entry */
function classOf({ type, reason, answered }) {
  if (type === "call") return answered && USUAL_REASONS.includes(reason ?? 0) ? "" : "bad";
  return type === "fault" ? "bad" : "note";
}
