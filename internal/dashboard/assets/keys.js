// The keys that are held or have the most jobs.

/** @import {Key, Queue} from "./api.js" */
import { onClick, smallButton } from "./actions.js";
import { getKeys, steer } from "./api.js";
import { Rows, byId, make, setText } from "./dom.js";
import { count, words } from "./format.js";

const listed = 6;

let queueName = "";

/** @param {Key} key */
const isHeld = (key) => key.paused || key.limited_by === "key_throttled" || key.limited_by === "key_outage";

const rows = new Rows(byId("keys"), (/** @type {Key} */ key) => key.key, (key) => {
  const name = make("td", "user", key.key);
  name.title = key.key;
  const depth = make("td", "number");
  const limit = make("td", "limit-cell");
  const button = smallButton("", "admin");
  onClick(button, async () => {
    const verb = isHeld(key) ? "resume" : "pause";
    await steer(queueName, verb, key.key);
    return `${words(verb)}d key ${key.key}.`;
  });
  return {
    element: make("tr", "", name, depth, limit, make("td", "action", button)),
    update(latest) {
      key = latest;
      setText(depth, count(key.depth));
      setText(limit, words(key.paused ? "paused" : isHeld(key) ? key.limited_by.replace("key_", "") : key.limited_by || "nothing"));
      limit.className = `limit-cell ${isHeld(key) ? "status" : "muted"}`;
      limit.dataset.level = "warn";
      setText(button, isHeld(key) ? "Resume" : "Pause");
      button.ariaLabel = `${button.textContent} key ${key.key}`;
    },
  };
});

/** @param {Queue} queue @returns {Promise<() => void>} shows the keys */
export async function loadKeys(queue) {
  const { held, busiest } = queue.stats.keys > 0 ? await getKeys(queue.name, listed) : { held: [], busiest: [] };
  const keys = [...new Map([...held, ...busiest].map((key) => [key.key, key])).values()];
  return () => {
    // Rows hold still under the pointer, so that a click lands on the key that was meant.
    if (queueName === queue.name && byId("keys").querySelector("button:hover")) {
      const order = Array.from(byId("keys").children, (row) => row.firstElementChild?.textContent);
      const place = (/** @type {Key} */ key) => (order.includes(key.key) ? order.indexOf(key.key) : order.length);
      keys.sort((a, b) => place(a) - place(b));
    }
    queueName = queue.name;
    rows.show(keys);
    setText("key-count", keys.length > 0 ? `${count(keys.length)} of ${count(Math.max(queue.stats.keys, keys.length))}` : "");
    byId("key-table").hidden = keys.length === 0;
    byId("no-keys").hidden = keys.length > 0;
  };
}
