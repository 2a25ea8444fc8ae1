// The queue on show: its diagnosis, its figures, and the controls that steer it.

/** @import {Queue} from "./api.js" */
/** @import {Entry} from "./overview.js" */
import { onClick, onSubmit } from "./actions.js";
import { changeQueue, steer, submit } from "./api.js";
import { fullness, urgency } from "./diagnosis.js";
import { byId, dialog, input, setMeter, setText } from "./dom.js";
import { bytes, count, duration, plural, relative, secondsUntil, words } from "./format.js";
import { lookUp, openJob } from "./job.js";

/** @type {Entry} */
let shown;
/** The queue as it was when a dialog opened, which later refreshes must not change. @type {Queue} */
let subject;

/** @param {Entry} entry */
export function showQueue(entry) {
  shown = entry;
  const { queue } = entry;
  setText("name", queue.name);
  setText("settings", describeSettings(queue));
  setText("toggle-pause", queue.paused ? "Resume" : "Pause");
  showDiagnosis(entry);
  showFigures(queue);
}

/** @param {Queue} queue */
function describeSettings(queue) {
  return [
    `Rate ${queue.rate}`,
    `concurrency ${count(queue.concurrency)}`,
    queue.quotas && `quotas ${queue.quotas.join(", ")}`,
    queue.budget && `budget ${queue.budget}`,
    queue.feeds && `feeds ${queue.feeds}`,
  ].filter(Boolean).join(" · ");
}

/** @param {Entry} entry */
function showDiagnosis({ queue, lately, diagnosis }) {
  byId("diagnosis").dataset.level = byId("headline").dataset.level = diagnosis.level;
  setText("headline", diagnosis.headline);
  setText("advice", diagnosis.advice);
  // An error from long ago would only mislead about a queue that is merely full or paused.
  const receiverAtFault = urgency[diagnosis.level] > 0 && /outage|throttled|adaptive/.test(queue.stats.limited_by);
  byId("last-error-row").hidden = !queue.stats.last_error || !(receiverAtFault || lately.failed > 0 || queue.stats.scheduled > 0);
  setText("last-error", queue.stats.last_error);
  byId("fix").hidden = !diagnosis.fix;
  setText("fix", diagnosis.fix === "rate" ? "Change rate" : queue.paused ? "Resume" : "Try again now");
}

/** @param {Queue} queue */
function showFigures(queue) {
  const { stats } = queue;
  setText("depth", count(stats.depth));
  setText("capacity", `of ${plural(queue.capacity, "job")} · ${bytes(stats.bytes)} of ${bytes(queue.max_bytes)}`);
  setMeter(byId("level"), fullness(queue));
  setText("states", `${count(stats.waiting)} waiting · ${count(stats.running)} running · ${count(stats.scheduled)} scheduled`);
  setText("oldest", stats.waiting > 0 ? duration(stats.oldest_seconds) : "None");
  setText("oldest-note", stats.waiting > 0 ? "since accepted" : "no job waits");
  setText("drain", stats.waiting > 0 ? duration(stats.drain_seconds) : "None");
  setText("drain-note", stats.waiting === 0 ? "no job waits" : /paused|no_workers|outage/.test(stats.limited_by) ? "once jobs start again" : "if no more come");
  setText("limit", words(stats.limited_by || "nothing"));
  setText("limit-note", stats.resumes_at && secondsUntil(stats.resumes_at) >= 1 ? `next start ${relative(stats.resumes_at)}` : "right now");
  setText("workers", count(stats.workers));
  setText("running", `${plural(stats.running, "job")} running`);
}

/** @param {"pause" | "resume"} verb */
async function pauseOrResume(verb) {
  const { name } = await steer(shown.queue.name, verb);
  return verb === "pause" ? `Paused ${name}. It still accepts jobs.` : `Resumed ${name}.`;
}

async function openRate() {
  subject = shown.queue;
  input("rate-input").value = subject.rate;
  input("concurrency-input").value = String(subject.concurrency);
  setText("rate-title", `Change the rate of ${subject.name}`);
  dialog("rate-dialog").showModal();
  input("rate-input").select();
}

onClick(byId("toggle-pause"), () => pauseOrResume(shown.queue.paused ? "resume" : "pause"));
onClick(byId("fix"), () => (shown.diagnosis.fix === "rate" ? openRate() : pauseOrResume("resume")));
onClick(byId("open-rate"), openRate);
onClick(byId("open-job"), async () => openJob(shown.queue.name));

onSubmit("rate-form", async () => {
  // Only what was edited is sent, so that someone else's change stays.
  const rate = input("rate-input").value.trim();
  const concurrency = input("concurrency-input").valueAsNumber;
  const queue = await changeQueue(subject.name, {
    rate: rate === subject.rate ? undefined : rate,
    concurrency: concurrency === subject.concurrency ? undefined : concurrency,
  });
  dialog("rate-dialog").close();
  return `${queue.name} now has rate ${queue.rate} and concurrency ${count(queue.concurrency)}.`;
});

onClick(byId("open-send"), async () => {
  subject = shown.queue;
  setText("send-title", `Send a test job to ${subject.name}`);
  dialog("send-dialog").showModal();
});

onSubmit("send-form", async () => {
  const { id } = await submit(subject.name, {
    payload: input("payload-input").value,
    type: input("type-input").value,
    key: input("key-input").value,
    priority: input("first-input").checked ? "high" : "normal",
  });
  dialog("send-dialog").close();
  openJob(subject.name, { id, state: "accepted" });
  await lookUp(id);
});
