// The messages of one queue. Looking takes none of them from consumers; only a lock does.

import { Refusal, ask, causeOf } from "./api.js";
import { act, button, changed, confirmed, fill, find, make, say } from "./dom.js";
import { counted, hex, size, span, visible } from "./text.js";

/** @import { Message, Page } from "./api.js" */

const PREVIEW_BYTES = 160;
const VIEW_BYTES = 64 * 1024;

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
  [queue, wantedId, trail] = [name, "", []];
  find("search-id", HTMLInputElement).value = "";
  say("browsed", name);
  say("sent-to", name);
  say("sent", "");
  history.replaceState(null, "", `?queue=${encodeURIComponent(name)}`);
  fill("messages", []);
  changed();
}

/** @returns {Promise<void>} */
export async function refreshBrowser() {
  if (!queue) return;
  const own = ++turn;
  const query = { id: wantedId, after: trail.at(-1), limit: find("page-size", HTMLSelectElement).value, preview: PREVIEW_BYTES };
  try {
    /** @type {Page[]} */
    const [locks, page] = await Promise.all([ask("GET", ["queues", queue, "locks"]), ask("GET", ["queues", queue, "messages"], query)]);
    const none = wantedId ? "No available message has that id." : "No message is available.";
    if (own === turn) show(locks.messages, page, page.messages.length > 0 ? `Page ${trail.length + 1}.` : none, "note");
  } catch (error) {
    if (own !== turn) return;
    // A consumer has taken the message that this page followed.
    if (error instanceof Refusal && error.status === 409 && trail.pop()) return refreshBrowser();
    show([], { messages: [] }, causeOf(error), "bad");
  }
}

/** @param {Message[]} locked @param {Page} page @param {string} note @param {string} tone */
function show(locked, { messages, more }, note, tone) {
  last = more ? messages.at(-1)?.place : undefined;
  fill("messages", [...locked, ...messages].map(row));
  say("messages-note", note, tone);
  find("previous", HTMLButtonElement).ariaDisabled = String(trail.length === 0);
  find("next", HTMLButtonElement).ariaDisabled = String(!last);
  find("send-all-back", HTMLButtonElement).hidden = !messages.some(isPoison);
}

/** @param {Message} message */
const isPoison = ({ properties }) => "plexq.origin" in properties && !("plexq.due" in properties);

/** @param {Message} message */
function row(message) {
  const { id, place, lock, lock_ms, text, base64, bytes } = message;
  const on = (/** @type {string[]} */ ...path) => ["queues", queue, ...path];
  const remove = async () => {
    const answer = await (lock ? ask("DELETE", on("locks", lock), { remove: "true" }) : ask("DELETE", on("messages"), { place, preview: 0 }));
    if (answer.messages?.length === 0) throw new Refusal("A consumer has taken that message.");
    return "The message is deleted.";
  };
  const hold = lock
    ? button("Return", id, () => act(() => ask("DELETE", on("locks", lock)).then(() => "The message is available again.")))
    : button("Lock", id, () => act(() => ask("POST", on("locks"), { place }).then(() => "The message is hidden from consumers.")));
  const actions = make("span", "actions", hold, button("Delete", id, () => act(remove), "danger"));
  // A row's buttons are replaced only when they differ, and these depend on the lock.
  actions.dataset.lock = lock ?? "";
  if (isPoison(message) && !lock) actions.append(button("Send back", id, () => sendBack(place)));

  const preview = text === undefined ? `binary: ${hex(base64 ?? "", 16)}` : visible(text.slice(0, PREVIEW_BYTES));
  const kind = `${message.persistent ? "persistent" : "non-persistent"}, ${size(bytes)}`;
  const cells = [
    [button(id, "", () => act(() => view(message)), "link")],
    [message.put_time.slice(0, 23).replace("T", " ")],
    [kind, make("small", "", lock ? `locked for ${span((lock_ms ?? 0) / 1000)}` : "")],
    [preview + (bytes > (text === undefined ? 16 : PREVIEW_BYTES) ? " …" : "")],
    [actions],
  ];
  return { key: place, marked: Boolean(lock), cells };
}

/** @param {string} [place] */
function sendBack(place) {
  return act(async () => {
    const { sent, refused, cause, without_origin } = await ask("POST", ["queues", queue, "send-back"], { place });
    const left = without_origin > 0 ? ` ${counted(without_origin, "message")} left, naming no queue to go back to.` : "";
    const done = `${counted(sent, "message")} sent back.${left}`;
    if (refused > 0) throw new Refusal(`${done} ${counted(refused, "message")} refused, the first by ${cause}`);
    return done;
  });
}

/** @param {Message} listed */
async function view(listed) {
  /** @type {Page[]} */
  const pages = await Promise.all([
    ask("GET", ["queues", queue, "messages"], { place: listed.place, preview: VIEW_BYTES }),
    ask("GET", ["queues", queue, "locks"]),
  ]);
  const message = pages.flatMap((page) => page.messages).find(({ place }) => place === listed.place);
  if (!message) throw new Refusal("A consumer has taken that message.");
  const fields = [
    ["Id", message.id],
    ["Correlation id", message.correl_id],
    ["Put", message.put_time],
    ["Priority", message.priority],
    ["Back-outs", message.backout_count],
    ["Expires in", message.expiry_ms === null ? null : span(message.expiry_ms / 1000)],
    ["Reply to", message.reply_to],
    ...Object.entries(message.properties),
  ].filter(([, value]) => value !== null);
  const shown = (/** @type {unknown} */ value) => visible(String(value).slice(0, 4000));
  find("descriptor", HTMLElement).replaceChildren(...fields.flatMap(([name, value]) => [make("dt", "", shown(name)), make("dd", "", shown(value))]));
  say("content", message.text === undefined ? hex(message.base64 ?? "", VIEW_BYTES) : visible(message.text));
  say("content-note", message.bytes > VIEW_BYTES ? `These are the first ${size(VIEW_BYTES)} of ${size(message.bytes)}.` : "");
  find("viewer", HTMLDialogElement).showModal();
  return "";
}

export function startBrowser() {
  const again = (/** @type {string[]} */ earlier) => {
    trail = earlier;
    return refreshBrowser();
  };
  find("search", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    wantedId = find("search-id", HTMLInputElement).value.trim();
    return again([]);
  };
  find("page-size", HTMLSelectElement).onchange = () => again([]);
  find("previous", HTMLButtonElement).onclick = () => again(trail.slice(0, -1));
  find("next", HTMLButtonElement).onclick = () => last && last !== trail.at(-1) && again([...trail, last]);
  find("send-all-back", HTMLButtonElement).onclick = () => sendBack();
  find("purge", HTMLButtonElement).onclick = async () => {
    const name = queue;
    if (!name || !(await confirmed(`Remove every message from ${name} that is not leased or locked? This cannot be undone.`, "Purge"))) return;
    await act(() => ask("POST", ["queues", name, "purge"]).then(({ purged }) => `${counted(purged, "message")} purged from ${name}.`));
  };
}
