// The list of queues, most urgent first, and the one-line summary of them all.

/** @import {Counts, Queue} from "./api.js" */
/** @import {Diagnosis, Pace} from "./diagnosis.js" */
import { refusedOf } from "./api.js";
import { diagnose, fullness, urgency } from "./diagnosis.js";
import { Rows, byId, input, make, setMeter, setText } from "./dom.js";
import { amount, compact, count, plural } from "./format.js";

/** @typedef {{queue: Queue, lately: Pace, diagnosis: Diagnosis}} Entry */

const paceWindowMs = 5000;
const filterFrom = 9;

/** @type {{at: number, queues: Map<string, Queue>}[]} */
let listings = [];

/** Diagnoses each queue, with its pace since an earlier listing. @param {Queue[]} queues @returns {Entry[]} */
export function assess(queues) {
  const at = performance.now();
  // The one before is kept however old, or slow refreshes would show no pace at all.
  const recent = listings.filter((listing, i) => at - listing.at <= paceWindowMs || i === listings.length - 1);
  listings = [...recent, { at, queues: new Map(queues.map((q) => [q.name, q])) }];
  const seconds = Math.max((at - listings[0].at) / 1000, 1);
  const entries = queues.map((queue) => {
    const before = listings[0].queues.get(queue.name) ?? queue;
    // Totals start again from zero when another process takes the queue over.
    const pace = (/** @type {(counts: Counts) => number} */ read) => Math.max(0, read(queue.stats.totals) - read(before.stats.totals)) / seconds;
    const lately = { offered: pace((c) => c.offered), refused: pace(refusedOf), started: pace((c) => c.started), failed: pace((c) => c.failed) };
    return { queue, lately, diagnosis: diagnose(queue, lately) };
  });
  return entries.sort((a, b) => urgency[b.diagnosis.level] - urgency[a.diagnosis.level]);
}

/** @type {Entry[]} */
let shown = [];
let chosen = "";

const rows = new Rows(byId("queues"), (/** @type {Entry} */ entry) => entry.queue.name, ({ queue: { name } }) => {
  const status = make("span", "status");
  const bar = make("i");
  const flow = make("span", "muted");
  const dead = make("span", "dead");
  const link = make("a", "card", make("strong", "", name), status, make("div", "meter", bar), flow, dead);
  link.href = `#${name}`;
  link.title = name;
  return {
    element: make("li", "", link),
    update({ queue, lately, diagnosis }) {
      link.ariaCurrent = name === chosen ? "page" : null;
      status.dataset.level = diagnosis.level;
      setText(status, diagnosis.label);
      setMeter(bar, fullness(queue));
      setText(flow, `${amount(lately.offered)}/s in, ${amount(lately.started)}/s out`);
      setText(dead, queue.stats.dead > 0 ? `${compact(queue.stats.dead)} dead` : "");
    },
  };
});

function showRows() {
  const filter = input("filter");
  filter.hidden = shown.length < filterFrom && !filter.value;
  rows.show(shown.filter(({ queue }) => queue.name.toLowerCase().includes(filter.value.trim().toLowerCase())));
}

input("filter").addEventListener("input", showRows);

/** @param {Entry[]} entries most urgent first @param {string} name the queue on show */
export function showOverview(entries, name) {
  const changed = name !== chosen;
  shown = entries;
  chosen = name;
  showRows();
  if (changed) byId("queues").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });

  const at = (/** @type {string} */ level) => entries.filter((entry) => entry.diagnosis.level === level).length;
  const trouble = [];
  if (at("stuck")) trouble.push(`${count(at("stuck"))} stuck`);
  if (at("warn")) trouble.push(`${count(at("warn"))} to watch`);
  byId("summary").dataset.level = trouble.length ? entries[0].diagnosis.level : "ok";
  setText("summary", `${plural(entries.length, "queue")}: ${trouble.join(", ") || "nothing stuck"}`);
  document.title = `${at("stuck") ? `(${at("stuck")} stuck) ` : ""}${name} · Weir`;
}
