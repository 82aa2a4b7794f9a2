// The messages of one queue. Looking takes none of them from consumers; only a lock does.

import { act } from "./actions.js";
import { Refusal, ask, causeOf } from "./api.js";
import { changed, find, say } from "./dom.js";
import { PREVIEW_BYTES, isPoison, messageRow, sendBack } from "./message.js";
import { fill, release } from "./table.js";
import { count, counted, visible } from "./text.js";

/** @import { Message, Page } from "./api.js" */

let queue = "";
let wantedId = "";
/** @type {string[]} The last place on each earlier page. */
let trail = [];
/** @type {string | undefined} This page's last place, if another page follows. */
let last;
/** Counts requests, so that a slow answer never replaces a later one. */
let turn = 0;

export const browsed = () => queue;

/** @param {string} name */
export function browse(name) {
  queue = name;
  wantedId = "";
  trail = [];
  // An answer on its way is for the queue before.
  turn += 1;
  find("search-id", HTMLInputElement).value = "";
  say("browsed", name);
  say("sent-to", name);
  say("sent", "");
  history.replaceState(null, "", `?queue=${encodeURIComponent(name)}`);
  showNothing("", "note");
  changed();
}

/** @returns {Promise<void>} */
export async function refreshBrowser() {
  // Until the role is known, and unless it is the one that may read messages.
  if (!queue || document.body.dataset.role !== "admin") return;
  const own = ++turn;
  const query = { id: wantedId, after: trail.at(-1), limit: find("page-size", HTMLSelectElement).value, preview: PREVIEW_BYTES };
  try {
    /** @type {Page[]} */
    const [locks, page] = await Promise.all([
      ask("GET", ["queues", queue, "locks"], { id: wantedId }),
      ask("GET", ["queues", queue, "messages"], query),
    ]);
    const none = wantedId ? "No available message has that id." : "No message is available.";
    if (own === turn) show(locks.messages, page, page.messages.length > 0 ? position(page, Number(query.limit)) : none, "note");
  } catch (error) {
    if (own !== turn) return;
    // A consumer has taken the message that this page followed.
    if (error instanceof Refusal && error.status === 409 && trail.pop()) return refreshBrowser();
    showNothing(error instanceof Refusal ? error.message : `The messages are unknown: ${causeOf(error)}.`, "bad");
  }
}

/** @param {Page} page @param {number} pageSize */
function position({ messages, more, available }, pageSize) {
  if (wantedId) return `${counted(messages.length, "message")} with that id.`;
  // A page of long messages holds fewer, so the last page is known only when it is reached.
  const pages = more ? Math.max(trail.length + 2, Math.ceil((available ?? 0) / pageSize)) : trail.length + 1;
  return `Page ${trail.length + 1} of ${count(pages)}, with ${counted(available ?? messages.length, "message")} available.`;
}

/** @param {string} note @param {string} tone */
function showNothing(note, tone) {
  release("messages");
  show([], { messages: [] }, note, tone);
}

/** @param {Message[]} locked @param {Page} page @param {string} note @param {string} tone */
function show(locked, { messages, more }, note, tone) {
  last = more ? messages.at(-1)?.place : undefined;
  fill("messages", [...locked, ...messages].map((message) => messageRow(queue, message)));
  say("messages-note", note, tone);
  find("previous", HTMLButtonElement).ariaDisabled = String(trail.length === 0);
  find("next", HTMLButtonElement).ariaDisabled = String(!last);
  find("send-all-back", HTMLButtonElement).hidden = !messages.some(isPoison);
}

/** @param {string} name @param {string} id Empty for every message. */
function sendAllBack(name, id) {
  const which = id ? `with the id ${visible(id)}` : "on any page";
  const question = `Send back every poisoned message of ${name} ${which}, for new attempts?`;
  return act({ verb: "Send back", subject: `all of ${name}`, question }, () => sendBack(name, { id }));
}

/** @param {string} name */
function purge(name) {
  const scope = wantedId ? ", including those that the search leaves out" : "";
  const question = `Remove every message from ${name} that is not leased or locked${scope}? This cannot be undone.`;
  return act({ verb: "Purge", subject: name, question }, async () => {
    const { purged } = await ask("POST", ["queues", name, "purge"]);
    return `${counted(purged, "message")} purged from ${name}.`;
  });
}

export function startBrowser() {
  const again = (/** @type {string[]} */ earlier) => {
    trail = earlier;
    release("messages");
    return refreshBrowser();
  };
  find("search", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    wantedId = find("search-id", HTMLInputElement).value.trim();
    return again([]);
  };
  find("page-size", HTMLSelectElement).onchange = () => again([]);
  const turnTo = async (/** @type {string[]} */ earlier) => {
    await again(earlier);
    const section = find("browser", HTMLElement);
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  };
  find("previous", HTMLButtonElement).onclick = () => turnTo(trail.slice(0, -1));
  find("next", HTMLButtonElement).onclick = () => last && last !== trail.at(-1) && turnTo([...trail, last]);
  find("send-all-back", HTMLButtonElement).onclick = () => sendAllBack(queue, wantedId);
  find("purge", HTMLButtonElement).onclick = () => queue && purge(queue);
}
