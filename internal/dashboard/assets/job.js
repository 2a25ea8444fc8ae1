// The dialog that shows one job, and follows it while it is open.

/** @import {Job, Replayed} from "./api.js" */
import { onClick, onSubmit } from "./actions.js";
import { cancelJob, getJob, replay } from "./api.js";
import { Rows, byId, dialog, input, make, setText } from "./dom.js";
import { count, moment, plural, preview, words } from "./format.js";

let queue = "";
/** @type {Job | undefined} */
let shown;

/** @typedef {[name: string, value: string | undefined]} Fact */

const facts = new Rows(byId("job-facts"), (/** @type {Fact} */ [name]) => name, ([name]) => {
  const value = make("dd", "user");
  return { element: make("div", "", make("dt", "", name), value), update: ([, text]) => setText(value, text ?? "") };
});

/** @param {Job} job @returns {Fact[]} */
const describe = (job) => [
  ["State", words(job.state)],
  ["Key", job.key],
  ["Priority", job.priority && words(job.priority)],
  ["Cost", job.cost && job.cost > 1 ? count(job.cost) : undefined],
  ["Failed", job.attempts ? plural(job.attempts, "time") : undefined],
  ["Accepted", job.accepted_at && moment(job.accepted_at)],
  ["Due", job.due_at && moment(job.due_at)],
  ["Expires", job.expires_at && moment(job.expires_at)],
  ["Died", job.died_at && moment(job.died_at)],
  ["Last error", job.last_error],
  ["Content type", job.content_type],
];

/** @param {Job} [job] */
function show(job) {
  // Only the list of dead jobs has payloads, so keep the one that came from there.
  shown = job && job.id === shown?.id ? { content_type: shown.content_type, payload_base64: shown.payload_base64, ...job } : job;
  facts.show(shown ? describe(shown).filter(([, value]) => value) : []);
  byId("job-payload").hidden = shown?.payload_base64 === undefined;
  if (job?.payload_base64 !== undefined) setText("job-payload", preview(job.payload_base64));
  byId("cancel-job").hidden = job?.state !== "waiting" && job?.state !== "scheduled";
  byId("replay-job").hidden = job?.state !== "dead";
}

/** @param {string} name of the queue @param {Job} [job] */
export function openJob(name, job) {
  queue = name;
  setText("job-title", `Job in ${name}`);
  input("job-input").value = job?.id ?? "";
  show(job);
  dialog("job-dialog").showModal();
}

/** @param {string} id */
export async function lookUp(id) {
  show(await getJob(queue, id));
}

/** Refreshes the job on show, if there is one. */
export async function followJob() {
  const id = shown?.id;
  if (!id || !dialog("job-dialog").open) return;
  // The page's own refresh reports a server that is away.
  const job = await getJob(queue, id).catch(() => undefined);
  if (job && shown?.id === id) show(job);
}

/** Throws if nothing could be replayed for lack of room. @param {Replayed} result */
export function describeReplay({ replayed, remaining }) {
  const rest = remaining > 0 ? ` The queue has no room for ${count(remaining)} more: replay again once it has drained.` : "";
  if (replayed === 0 && remaining > 0) throw new Error(rest.trim());
  return `Replayed ${plural(replayed, "job")}.${rest}`;
}

onSubmit("job-form", () => {
  show(undefined);
  return lookUp(input("job-input").value.trim());
});

onClick(byId("cancel-job"), async () => shown && show(await cancelJob(queue, shown.id)));
onClick(byId("replay-job"), async () => shown && describeReplay(await replay(queue, [shown.id])));
