// Signs in, then keeps the page in step with the API.

/** @import {Grant} from "./api.js" */
import { actions, applyGrant, onClick, onSubmit } from "./actions.js";
import { Problem, createQueue, getGrant, listQueues, useToken } from "./api.js";
import { loadDead } from "./dead.js";
import { byId, input, setText } from "./dom.js";
import { loadFlow } from "./flow.js";
import { clock } from "./format.js";
import { followJob } from "./job.js";
import { loadKeys } from "./keys.js";
import { assess, showOverview } from "./overview.js";
import { showQueue } from "./queue.js";

const refreshMs = 1000;
const staleMs = 4000;

/** @type {Grant | null} */
let grant = null;
/** Counts refreshes, so that a slow one cannot overwrite a later one. */
let round = 0;
let timer = 0;
let updatedAt = 0;

/** @param {"sign-in" | "no-queues" | "board"} screen */
function showScreen(screen) {
  for (const id of ["sign-in", "no-queues", "board"]) byId(id).hidden = id !== screen;
  byId("summary").hidden = byId("skip").hidden = screen !== "board";
  byId("sign-out").hidden = !grant?.name;
  byId("offline").hidden = true;
  setText("token-name", grant?.name ? `Signed in as ${grant.name}` : "");
  if (screen !== "board") document.title = "Weir";
}

/** @param {string} why */
function showOffline(why) {
  const age = updatedAt ? ` The figures are from ${clock(updatedAt / 1000)}.` : "";
  setText("offline", `${why}.${age} Trying again…`);
  byId("offline").hidden = false;
}

async function identify() {
  const found = await getGrant();
  if (!found.scopes.includes("read") && !found.scopes.includes("admin")) {
    throw new Problem(401, `token ${found.name} cannot read: use one with the read or admin scope`);
  }
  grant = found;
  applyGrant(found);
}

function askForToken() {
  grant = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showScreen("sign-in");
  input("secret").focus();
}

/** Fetches all that the page shows. @returns {Promise<() => void>} shows it, all at once */
async function load() {
  if (!grant) await identify();
  const entries = assess((await listQueues()).queues);
  const entry = entries.find(({ queue }) => `#${queue.name}` === location.hash) ?? entries[0];
  if (!entry) return () => showScreen("no-queues");
  const { queue } = entry;
  const [parts] = await Promise.all([Promise.all([loadFlow(queue), loadKeys(queue), loadDead(queue)]), followJob()]);
  return () => {
    // Staying on this queue, even once another is worse off, keeps the buttons' meaning still.
    if (location.hash !== `#${queue.name}`) history.replaceState(null, "", `#${queue.name}`);
    showScreen("board");
    showOverview(entries, queue.name);
    showQueue(entry);
    for (const show of parts) show();
  };
}

async function refresh() {
  const mine = ++round;
  const hash = location.hash;
  clearTimeout(timer);
  timer = setTimeout(() => showOffline("The ingress is slow to answer"), staleMs);
  try {
    const show = await load();
    if (mine !== round || hash !== location.hash) return;
    show();
    updatedAt = Date.now();
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Problem && error.status === 401) {
      clearTimeout(timer);
      return askForToken();
    }
    showOffline(/** @type {Error} */ (error).message);
  }
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, refreshMs);
}

onSubmit("sign-in", async () => {
  useToken(input("secret").value.trim());
  await identify();
  input("secret").value = "";
});

onClick(byId("sign-out"), async () => {
  useToken("");
  location.reload(); // Leaves none of the data in the page.
});

onSubmit("no-queues", async () => {
  const queue = await createQueue(input("new-name").value.trim(), input("new-rate").value.trim());
  return `Created ${queue.name}.`;
});

byId("skip").addEventListener("click", () => byId("name").focus());
actions.addEventListener("change", refresh);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
