// What a queue's stats mean: how bad it is, why, and what to do about it.

/** @import {Queue} from "./api.js" */
import { amount, bytes, count, plural, words } from "./format.js";

/**
 * @typedef {"idle" | "ok" | "warn" | "stuck"} Level
 *
 * @typedef {object} Diagnosis
 * @property {Level} level
 * @property {string} label a word or two, for the list of queues
 * @property {string} headline
 * @property {string} advice
 * @property {"resume" | "rate"} [fix] the action most likely to help
 *
 * @typedef {{offered: number, refused: number, started: number, failed: number}} Pace per second
 */

/** @type {Record<Level, number>} */
export const urgency = { idle: 0, ok: 0, warn: 1, stuck: 2 };

/** How near a queue is to refusing jobs, by count and by bytes. @param {Queue} q */
function shares(q) {
  const deadOverflow = Math.max(0, q.stats.dead - q.dead.max);
  return { jobs: (q.stats.depth + deadOverflow) / q.capacity, bytes: q.stats.bytes / q.max_bytes, deadOverflow };
}

/** @param {Queue} q @returns {number} from 0 to 1 */
export function fullness(q) {
  const share = shares(q);
  return Math.max(share.jobs, share.bytes);
}

/** @param {Level} level @param {string} label @param {string} headline @param {string} advice @param {Diagnosis["fix"]} [fix] @returns {Diagnosis} */
const found = (level, label, headline, advice, fix) => ({ level, label, headline, advice, fix });

const keepingUp = found("ok", "Flowing", "Keeping up", "Jobs start as they arrive.");

/** @param {Queue} q @returns {Diagnosis} */
function explainLimit(q) {
  const { stats } = q;
  const backlog = `${plural(stats.waiting, "job")} waiting.`;
  const inForce = `${amount(stats.rate_in_force ?? 0)}/s`;
  switch (q.paused ? "paused" : stats.limited_by) {
    case "paused":
      return found("warn", "Paused", "Paused: jobs come in, and none start", `${backlog} After a resume they leave at the set rate, with no rush.`, "resume");
    case "no_workers":
      return found(stats.waiting > 0 ? "stuck" : "idle", "No workers", "No worker takes this queue's jobs", `${backlog} Start a worker that has a target for ${q.name}, or pull jobs over HTTP.`);
    case "outage":
      return found("stuck", "Outage", "The receiver is down", `${backlog} They use no attempts while single probes look for its return.`, "resume");
    case "throttled":
      return found("warn", "Throttled", "The receiver asked for a pause", `${backlog} The fleet holds, then goes on by itself. If this keeps happening, lower the rate.`, "rate");
    case "key_outage":
      return found("stuck", "Key outage", "The receiver is down for every key that has jobs", `${backlog} Probes look for its return. Resume a key below to try it now.`);
    case "key_throttled":
      return found("warn", "Throttled", "The receiver throttles every key that has jobs", `${backlog} Each key goes on by itself. Resume one below to try it now.`);
    case "key_paused":
      return found("warn", "Key paused", "Every waiting job belongs to a paused key", `${backlog} Resume their keys below.`);
    case "quota":
      return found("warn", "Quota", "A quota is used up", `${backlog} More start as the window of ${q.quotas?.join(" or ")} rolls on.`);
    case "budget_quota":
      return found("warn", "Quota", `A quota of budget ${q.budget} is used up`, `${backlog} More start as its window rolls on.`);
    case "feeds":
      return found("warn", "Backed up", `The next queue, ${q.feeds}, has no room`, `${backlog} Look at what limits ${q.feeds}.`);
    case "worker_slots":
      return stats.workers > 0
        ? found("warn", "Workers busy", "Every worker is busy", `${backlog} Add workers, or give them more slots.`)
        : found("ok", "Pulled", "Jobs leave as fast as they are pulled", `${backlog} The queue's limits would allow more: pull more often, or more at once.`);
    case "adaptive":
      return found("warn", "Slowed", `Slowed to ${inForce}, because the receiver struggles`, `${backlog} The pace climbs back to ${q.rate} as it recovers.`);
    case "concurrency":
      return found("ok", "Draining", `Draining with ${plural(q.concurrency, "job")} at once, the most allowed`, `${backlog} A faster receiver or a higher concurrency would drain them sooner.`, "rate");
    case "ramp_up":
      return found("ok", "Ramping up", `Ramping up to ${q.rate}`, `${backlog} The pace is now ${inForce}.`);
    case "budget_rate":
    case "budget_concurrency":
      return found("ok", "Draining", `Draining as fast as budget ${q.budget} allows`, `${backlog} The queues that share the budget take turns.`);
    case "key_rate":
    case "key_concurrency":
      return found("ok", "Draining", "Draining as fast as each key's own limit allows", `${backlog} A job for another key would start at once.`);
    case "rate":
      return found("ok", "On pace", `Draining at the set rate of ${q.rate}`, `${backlog} Nothing else holds them back.`);
    case "schedule":
      return found("idle", "Scheduled", "No job is due yet", `${plural(stats.scheduled, "job")} delayed or in backoff.`);
    case "":
      return stats.depth > 0
        ? keepingUp
        : found("idle", "Empty", "Empty", stats.workers > 0 ? "The next job starts as it arrives." : "No worker takes this queue's jobs yet.");
    default:
      return found("warn", "Limited", `Limited by ${words(stats.limited_by)}`, backlog);
  }
}

/** @param {Queue} q */
function whyFull(q) {
  const share = shares(q);
  if (share.bytes > share.jobs) return `It holds ${bytes(q.stats.bytes)} of ${bytes(q.max_bytes)}, dead jobs included.`;
  if (share.deadOverflow > 0) return `Dead jobs take ${count(share.deadOverflow)} of its ${count(q.capacity)} places: replay or delete them.`;
  return `It holds ${count(q.stats.depth)} of ${plural(q.capacity, "job")}.`;
}

// A queue that drains while it overflows hovers just below its capacity.
const fullFrom = 0.95;

/** @param {Queue} q @param {Pace} lately @returns {Diagnosis} */
export function diagnose(q, lately) {
  const cause = explainLimit(q);
  const full = fullness(q) >= fullFrom;
  if (urgency[cause.level] > 0) {
    return full ? { ...cause, level: "stuck", advice: `${cause.advice} The queue is full, so producers get 429.` } : cause;
  }
  if (lately.failed > 0 && lately.failed >= lately.started / 2) {
    return found("warn", "Failing", "Most attempts fail", "Failed jobs are tried again with backoff, and die when their attempts run out. Pause to save their attempts.");
  }
  if (full) {
    return found("warn", "Full", "Full: producers get 429", `${whyFull(q)} ${cause.headline}.`, q.stats.limited_by === "rate" ? "rate" : cause.fix);
  }
  if (lately.refused > 0) {
    return found("warn", "Refusing", `Refusing ${amount(lately.refused)} of ${amount(lately.offered)} jobs a second`, `The chart below names the limit. ${cause.headline}.`);
  }
  // A queue that keeps up is empty at most instants, but it is not idle.
  return cause.level === "idle" && lately.started > 0 ? keepingUp : cause;
}
