// Members, structures, queues and events, and the buttons that fail and mend them.

import { act } from "./actions.js";
import { ask } from "./api.js";
import { browse, browsed } from "./browser.js";
import { button, changed, find, make, say } from "./dom.js";
import { fill } from "./table.js";
import { count, counted, moment, size, span, visible } from "./text.js";
import { refreshTrace } from "./trace.js";

/** @import { GroupEvent, Member, Queue, Status, Structure } from "./api.js" */

const MOST_QUEUES = 200;
const MOST_EVENTS = 200;
/** After these, the messages that are listed are no longer where they were. */
const OUTDATING_EVENTS = ["StructureFailed", "StructureRecreated", "Recovered", "Purged", "MemberFailed", "MemberStarted"];

let nextEvent = 0;
let started = "";

export async function refreshOverview() {
  const containing = find("queue-filter", HTMLInputElement).value.trim();
  /** @type {Status} */
  const status = await ask("GET", ["status"], { containing, limit: MOST_QUEUES });
  const isAdmin = status.role === "admin";
  if (document.body.dataset.role !== status.role) changed();
  document.body.dataset.role = status.role;
  if (!browsed() && status.queues.length > 0) browse(status.queues[0].name);
  document.title = `plexq ${status.group}`;
  say("group", status.group);
  fill("members", status.members.map(memberRow));
  fill("structures", status.structures.map(structureRow));
  const failed = new Set(status.structures.filter(({ state }) => state !== "active").map(({ name }) => name));
  fill("queues", status.queues.map((queue) => queueRow(queue, failed.has(queue.structure ?? ""))));
  const none = status.queues.length === 0 ? "There is no such queue." : "";
  say("queues-note", status.more_queues ? `These are the first ${MOST_QUEUES}. Type part of a name for others.` : none);
  // A server that has started again numbers its events afresh.
  const isNewServer = started !== status.started;
  if (isNewServer) {
    nextEvent = 0;
    addEvent(status.started, started ? "the server has started again" : "the server has started", "note");
  }
  started = status.started;
  await Promise.all([refreshEvents(), isAdmin && refreshTrace(isNewServer)]);
}

async function refreshEvents() {
  /** @type {{events: GroupEvent[], next: number}} */
  const { events, next } = await ask("GET", ["events"], { from: nextEvent });
  for (const { time, id, text, alert } of events.slice(-MOST_EVENTS)) {
    addEvent(time, id ? `${id} ${text}` : text, alert ? "bad" : "");
  }
  nextEvent = next;
  if (events.some(({ kind }) => OUTDATING_EVENTS.includes(kind))) changed();
}

/** @param {string} time @param {string} text @param {string} tone */
function addEvent(time, text, tone) {
  const list = find("events", HTMLOListElement);
  list.prepend(make("li", "", make("time", "", moment(time)), make("span", tone, text)));
  if (list.children.length > MOST_EVENTS) list.lastElementChild?.remove();
}

/**
 * @param {{verb: string, subject: string, question?: string}} action
 * @param {string} route
 * @param {string} target
 * @param {string} done
 */
const order = (action, route, target, done) => () => act(action, () => ask("POST", [route], {}, JSON.stringify({ target })).then(() => done));

/** @param {Member} member */
function memberRow({ name, active, linked, lost_links, connections }) {
  const whileActive = linked ? (lost_links > 0 ? `${counted(lost_links, "link")} lost` : "active") : "cut off";
  const state = make("span", active && whileActive === "active" ? "good" : "bad", active ? whileActive : "stopped");
  const question = `Fail member ${name}? Its clients lose their connections, and their uncommitted work is backed out.`;
  const fail = order({ verb: "Fail", subject: name, question }, "fail", `member:${name}`, `${name} has failed.`);
  const restart = order({ verb: "Restart", subject: name }, "restart", `member:${name}`, `${name} is active.`);
  const actions = make("span", "actions", button("Fail", name, active && fail, "danger"), button("Restart", name, !active && restart));
  const relink = order({ verb: "Restore links", subject: name }, "restart", `link:${name}`, `${name} has its links again.`);
  if (lost_links > 0) actions.append(button("Restore links", name, relink));
  return { key: name, cells: [[name], [state], [count(connections)], [actions]] };
}

/** @param {Structure} structure */
function structureRow({ name, recover, encrypt, state, available, failed_data_sets, bytes, messages, fullness, backup_age_s }) {
  const kind = (recover ? "recoverable" : "non-recoverable") + (encrypt ? ", encrypted" : "");
  const meter = Object.assign(make("meter"), { value: fullness, high: 0.8, optimum: 0, ariaLabel: `Use of ${name}` });
  const backUp = () => ask("POST", ["structures", name, "backup"]).then((backup) => `${name} is backed up, with ${counted(backup.messages, "message")}.`);
  const loss = `${recover ? "Its non-persistent messages" : "All of its messages"} are lost for good.`;
  const question = `Fail structure ${name}? ${loss}`;
  const fail = order({ verb: "Fail", subject: name, question }, "fail", `structure:${name}`, `${name} was failed.`);
  const hasFailedDataSet = failed_data_sets.length > 0;
  // Recovering one that is still in use fails it first.
  const recovering = { verb: "Recover", subject: name, question: state === "active" ? `Recover structure ${name}? ${loss}` : undefined };
  const mend = order(recovering, "restart", `structure:${name}`, `${name} is recovered.`);
  const actions = make(
    "span",
    "actions",
    button("Back up", name, recover && state === "active" && (() => act({ verb: "Back up", subject: name }, backUp))),
    button("Fail", name, state === "active" && fail, "danger"),
    button("Recover", name, (state === "failed" || hasFailedDataSet) && mend),
  );
  const cells = [
    [name, make("small", "", kind)],
    [
      make("span", available && !hasFailedDataSet ? "good" : "bad", state === "active" && !available ? "unavailable" : state),
      make("small", "", hasFailedDataSet ? `failed data set on ${failed_data_sets.join(", ")}` : ""),
    ],
    [meter, `${Math.round(100 * fullness)}% of ${size(bytes)}`, make("small", "", counted(messages, "message"))],
    [backup_age_s === null ? (recover ? "none yet" : "–") : span(backup_age_s)],
    [actions],
  ];
  return { key: name, cells };
}

/** @param {Queue} queue @param {boolean} isFailed Its depth is then not known until the recovery. */
function queueRow({ name, structure, member, description, depth, uncommitted_gets, locked, input_handles }, isFailed) {
  const open = () => {
    browse(name);
    find("browser-title", HTMLElement).focus();
  };
  const title = [button(name, "", open, "link"), make("small", "", visible(description))];
  const figures = [depth, uncommitted_gets + locked, input_handles].map((figure) => [count(figure)]);
  if (isFailed) figures[0] = ["unknown"];
  return { key: name, marked: name === browsed(), cells: [title, [structure ?? `private to ${member ?? "each member"}`], ...figures] };
}
