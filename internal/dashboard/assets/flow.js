// Jobs in and out per second: the two charts, and the figures above them.

/** @import {Queue, Second} from "./api.js" */
/** @import {Series} from "./chart.js" */
import { getHistory, refusedOf } from "./api.js";
import { draw, indexAt } from "./chart.js";
import { byId, make, setText } from "./dom.js";
import { amount, clock, count, noteServerTime, perSecond, words } from "./format.js";

const keptSeconds = 300;
const averagedSeconds = 5;
const reasonColours = 4;

/** @type {{queue: Queue, seconds: Map<number, Second>, last: number} | null} */
let shown = null;
let span = 60;
/** How many seconds before the last the reader points at. @type {number | null} */
let cursor = null;

/** Fetches the seconds that are new since the last call. @param {Queue} queue @returns {Promise<() => void>} shows them */
export async function loadFlow(queue) {
  const known = shown?.queue.name === queue.name ? shown : null;
  const history = await getHistory(queue.name, known ? known.last - averagedSeconds : 0);
  return () => {
    noteServerTime(history.now);
    const seconds = known?.seconds ?? new Map();
    for (const second of history.seconds) seconds.set(second.unix, second);
    for (const unix of seconds.keys()) if (unix < history.now - keptSeconds) seconds.delete(unix);
    // The second that just ended may not have been reported yet.
    shown = { queue, seconds, last: history.now - (seconds.has(history.now - 1) ? 1 : 2) };
    render();
  };
}

/** The rate in force in each second. A quiet second takes the next one's. @param {(Second | undefined)[]} seconds @param {Queue} queue */
function ratesInForce(seconds, queue) {
  let rate = queue.stats.rate_in_force;
  return seconds.toReversed().map((second) => (rate = second ? second.rate_in_force : rate)).reverse();
}

/** @param {number[]} a @param {number[]} b */
const add = (a, b) => a.map((value, i) => value + b[i]);

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b);

function render() {
  if (!shown) return;
  const { queue, last } = shown;
  const first = last - span + 1;
  const seconds = Array.from({ length: span }, (_, i) => shown?.seconds.get(first + i));
  const column = (/** @type {(second: Second) => number} */ read) => seconds.map((second) => (second ? read(second) : 0));
  const index = cursor === null ? null : span - 1 - cursor;
  const reading = (/** @type {number[]} */ values) =>
    amount(index === null ? sum(values.slice(-averagedSeconds)) / averagedSeconds : values[index]);

  const zero = column(() => 0);
  const columns = {
    offered: column((s) => s.offered),
    accepted: column((s) => s.accepted + s.repeated),
    refused: column(refusedOf),
    started: column((s) => s.started),
    failed: column((s) => s.failed + s.throttled),
  };
  for (const [id, values] of Object.entries(columns)) setText(id, reading(values));
  setText("moment", index === null ? `whole fleet, mean of the last ${averagedSeconds}s` : `whole fleet, at ${clock(first + index)}`);

  /** @type {Series[]} */
  const stack = [{ name: "accepted", values: columns.accepted, floor: zero }];
  let floor = columns.accepted;
  const reasons = [...new Set(seconds.flatMap((second) => Object.keys(second?.refused ?? {})))].sort();
  const during = index === null ? `in ${span / 60} min` : "in that second";
  const legend = reasons.map((reason, i) => {
    const name = `refused-${i % reasonColours}`;
    const refused = column((s) => s.refused?.[reason] ?? 0);
    stack.push({ name, values: add(floor, refused), floor });
    floor = add(floor, refused);
    return make("li", `mark ${name}`, `${words(reason)}: ${count(index === null ? sum(refused) : refused[index])} refused ${during}`);
  });
  byId("reasons").replaceChildren(...(legend.length ? legend : [make("li", "", `Nothing refused in ${span / 60} min`)]));

  const limit = { name: "limit", values: ratesInForce(seconds, queue) };
  showRate(queue, index === null ? queue.stats.rate_in_force : limit.values[index]);

  const plot = { first, length: span, cursor: index };
  draw(byId("chart-in"), { ...plot, series: [...stack, { name: "offered", values: columns.offered }, limit] });
  draw(byId("chart-out"), { ...plot, series: [
    { name: "started", values: columns.started, floor: zero },
    { name: "failed", values: columns.failed, floor: zero },
    { name: "started", values: columns.started },
    limit,
  ] });
}

/** @param {Queue} queue @param {number | null} inForce */
function showRate(queue, inForce) {
  const text = (/** @type {number | null} */ rate) => (rate === null ? "None" : amount(rate));
  const asSet = text(inForce) === text(perSecond(queue.rate));
  setText("rate", text(inForce));
  setText("rate-label", asSet ? "Set rate" : "Rate in force");
  setText("rate-note", asSet ? "Retries and replays count as starts" : `The set rate is ${queue.rate}`);
}

/** @param {number | null} secondsBack */
function pointAt(secondsBack) {
  cursor = secondsBack === null ? null : Math.min(Math.max(secondsBack, 0), span - 1);
  render();
}

/** @type {Record<string, number>} */
const keySteps = { ArrowLeft: 1, ArrowRight: -1, Home: keptSeconds, End: -keptSeconds };

for (const chart of [byId("chart-in"), byId("chart-out")]) {
  new ResizeObserver(render).observe(chart);
  chart.addEventListener("pointermove", (event) => pointAt(span - 1 - indexAt(chart, event, span)));
  chart.addEventListener("pointerleave", () => pointAt(null));
  chart.addEventListener("blur", () => pointAt(null));
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") pointAt(null);
    if (!(event.key in keySteps)) return;
    event.preventDefault();
    pointAt((cursor ?? -1) + keySteps[event.key]);
  });
}

byId("span").addEventListener("change", (event) => {
  span = Number(/** @type {HTMLInputElement} */ (event.target).value);
  pointAt(null);
});
