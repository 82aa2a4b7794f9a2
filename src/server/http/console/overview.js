// Members, structures, queues and events, and the buttons that fail and mend them.

import { act } from "./actions.js";
import { ask } from "./api.js";
import { browse, browsed } from "./browser.js";
import { button, find, make, say } from "./dom.js";
import { fill } from "./table.js";
import { count, counted, size, span, visible } from "./text.js";

/** @import { GroupEvent, Member, Queue, Status, Structure } from "./api.js" */

const MOST_QUEUES = 200;
const MOST_EVENTS = 200;

let nextEvent = 0;
let started = "";

export async function refreshOverview() {
  const containing = find("queue-filter", HTMLInputElement).value.trim();
  /** @type {Status} */
  const status = await ask("GET", ["status"], { containing, limit: MOST_QUEUES });
  if (!browsed() && status.queues.length > 0) browse(status.queues[0].name);
  document.title = `plexq ${status.group}`;
  say("group", status.group);
  fill("members", status.members.map(memberRow));
  fill("structures", status.structures.map(structureRow));
  fill("queues", status.queues.map(queueRow));
  const none = status.queues.length === 0 ? "There is no such shared queue." : "";
  say("queues-note", status.more_queues ? `These are the first ${MOST_QUEUES}. Type part of a name for others.` : none);
  // A server that has started again numbers its events afresh.
  if (started !== status.started) nextEvent = 0;
  started = status.started;
  await refreshEvents();
}

async function refreshEvents() {
  /** @type {{events: GroupEvent[], next: number}} */
  const { events, next } = await ask("GET", ["events"], { from: nextEvent });
  const list = find("events", HTMLOListElement);
  for (const { time, id, text, alert } of events.slice(-MOST_EVENTS)) {
    list.prepend(make("li", "", make("time", "", time.slice(11, 23)), make("span", alert ? "bad" : "", id ? `${id} ${text}` : text)));
  }
  while (list.children.length > MOST_EVENTS) list.lastElementChild?.remove();
  nextEvent = next;
}

/**
 * @param {{verb: string, subject: string, question?: string}} action
 * @param {string} route
 * @param {string} target
 * @param {string} done
 */
const order = (action, route, target, done) => () => act(action, () => ask("POST", [route], {}, JSON.stringify({ target })).then(() => done));

/** @param {Member} member */
function memberRow({ name, active, linked, connections }) {
  const state = make("span", active && linked ? "good" : "bad", active ? (linked ? "active" : "cut off") : "stopped");
  const question = `Fail member ${name}? Its clients lose their connections, and their uncommitted work is backed out.`;
  const fail = order({ verb: "Fail", subject: name, question }, "fail", `member:${name}`, `${name} has failed.`);
  const restart = order({ verb: "Restart", subject: name }, "restart", `member:${name}`, `${name} is active.`);
  const actions = make("span", "actions", button("Fail", name, active && fail, "danger"), button("Restart", name, !active && restart));
  return { key: name, cells: [[name], [state], [count(connections)], [actions]] };
}

/** @param {Structure} structure */
function structureRow({ name, recover, encrypt, state, available, bytes, messages, fullness, backup_age_s }) {
  const kind = (recover ? "recoverable" : "non-recoverable") + (encrypt ? ", encrypted" : "");
  const meter = Object.assign(make("meter"), { value: fullness, high: 0.8, optimum: 0, ariaLabel: `Use of ${name}` });
  const backUp = () => ask("POST", ["structures", name, "backup"]).then((backup) => `${name} is backed up, with ${counted(backup.messages, "message")}.`);
  const question = `Fail structure ${name}? ${recover ? "Its non-persistent messages" : "All of its messages"} are lost for good.`;
  const fail = order({ verb: "Fail", subject: name, question }, "fail", `structure:${name}`, `${name} was failed.`);
  const mend = order({ verb: "Recover", subject: name }, "restart", `structure:${name}`, `${name} is recovered.`);
  const actions = make(
    "span",
    "actions",
    button("Back up", name, recover && state === "active" && (() => act({ verb: "Back up", subject: name }, backUp))),
    button("Fail", name, state === "active" && fail, "danger"),
    button("Recover", name, state === "failed" && mend),
  );
  const cells = [
    [name, make("small", "", kind)],
    [make("span", available ? "good" : "bad", state === "active" && !available ? "unavailable" : state)],
    [meter, `${Math.round(100 * fullness)}% of ${size(bytes)}`, make("small", "", counted(messages, "message"))],
    [backup_age_s === null ? (recover ? "none yet" : "–") : span(backup_age_s)],
    [actions],
  ];
  return { key: name, cells };
}

/** @param {Queue} queue */
function queueRow({ name, structure, description, depth, uncommitted_gets, locked, input_handles }) {
  const open = () => {
    browse(name);
    find("browser-title", HTMLElement).focus();
  };
  const title = [button(name, "", open, "link"), make("small", "", visible(description))];
  const figures = [depth, uncommitted_gets + locked, input_handles].map((figure) => [count(figure)]);
  return { key: name, marked: name === browsed(), cells: [title, [structure], ...figures] };
}
