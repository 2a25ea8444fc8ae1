// Calls to the HTTP API, and the parts of its bodies that the page reads.

/**
 * @typedef {{name: string, scopes: string[], queues?: string[]}} Grant
 *
 * @typedef {object} Counts
 * @property {number} offered
 * @property {number} accepted
 * @property {number} repeated
 * @property {Record<string, number>} [refused]
 * @property {number} started
 * @property {number} failed
 * @property {number} throttled
 *
 * @typedef {object} Stats
 * @property {number} depth
 * @property {number} waiting
 * @property {number} running
 * @property {number} scheduled
 * @property {number} dead
 * @property {number} bytes
 * @property {number} workers
 * @property {number} keys
 * @property {number} oldest_seconds
 * @property {number} drain_seconds
 * @property {string} limited_by
 * @property {string | null} resumes_at
 * @property {string} last_error
 * @property {number | null} rate_in_force
 * @property {Counts & {dead: number}} totals
 *
 * @typedef {object} Queue
 * @property {string} name
 * @property {string} rate
 * @property {number} capacity
 * @property {number} max_bytes
 * @property {number} concurrency
 * @property {{max: number}} dead
 * @property {string[]} [quotas]
 * @property {string} [budget]
 * @property {string} [feeds]
 * @property {boolean} paused
 * @property {Stats} stats
 *
 * @typedef {Counts & {unix: number, rate_in_force: number | null}} Second
 * @typedef {{seconds: Second[], now: number}} History
 * @typedef {{key: string, depth: number, paused: boolean, limited_by: string}} Key
 * @typedef {{busiest: Key[], held: Key[]}} Keys
 *
 * @typedef {object} Job
 * @property {string} id
 * @property {string} state
 * @property {string} [key]
 * @property {string} [priority]
 * @property {number} [cost]
 * @property {number} [attempts]
 * @property {string} [accepted_at]
 * @property {string} [due_at]
 * @property {string} [expires_at]
 * @property {string} [died_at]
 * @property {string} [last_error]
 * @property {string} [content_type]
 * @property {string} [payload_base64]
 *
 * @typedef {{jobs: Job[], next?: string, total: number}} DeadPage
 * @typedef {{replayed: number, remaining: number}} Replayed
 */

/** @param {Counts} counts */
export const refusedOf = (counts) => counts.offered - counts.accepted - counts.repeated;

/** A refused call. Status 0 means that no answer came. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

// The token is not a cookie, so no other site can make the browser send it.
const tokenSlot = "weir-token";

/** @param {string} secret empty to sign out */
export function useToken(secret) {
  sessionStorage.setItem(tokenSlot, secret);
}

// Longer than the server holds a call while a queue's keeper is away.
const patienceMs = 12_000;

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {string} [body]
 * @param {Record<string, string>} [extraHeaders]
 * @returns {Promise<T>}
 */
async function call(method, path, body, extraHeaders) {
  const headers = new Headers({ "Content-Type": "application/json", ...extraHeaders });
  const secret = sessionStorage.getItem(tokenSlot);
  if (secret) headers.set("Authorization", `Bearer ${asHeader(secret)}`);
  const response = await fetch(`v1/${path}`, { method, headers, body, signal: AbortSignal.timeout(patienceMs) }).catch(() => {
    throw new Problem(0, "the ingress does not answer");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `the server answered ${response.status}`);
}

/** Browsers send each character of a header as one byte, so spell out the UTF-8. @param {string} text */
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

const part = encodeURIComponent;

/** @returns {Promise<Grant>} */
export const getGrant = () => call("GET", "token");

/** @returns {Promise<{queues: Queue[]}>} */
export const listQueues = () => call("GET", "queues");

/** @param {string} name @param {string} rate @returns {Promise<Queue>} */
export const createQueue = (name, rate) => call("PUT", `queues/${part(name)}`, JSON.stringify({ rate }));

/** @param {string} name @param {{rate?: string, concurrency?: number}} change @returns {Promise<Queue>} */
export const changeQueue = (name, change) => call("PATCH", `queues/${name}`, JSON.stringify(change));

/** @param {string} name @param {"pause" | "resume"} verb @param {string} [key] @returns {Promise<Queue>} */
export const steer = (name, verb, key) => call("POST", `queues/${name}/${verb}`, JSON.stringify({ key }));

/** @param {string} name @param {number} since @returns {Promise<History>} */
export const getHistory = (name, since) => call("GET", `queues/${name}/history?since=${since}`);

/** @param {string} name @param {number} limit @returns {Promise<Keys>} */
export const getKeys = (name, limit) => call("GET", `queues/${name}/keys?limit=${limit}`);

/**
 * @param {string} name
 * @param {{payload: string, type: string, key: string, priority: string}} job
 * @returns {Promise<{id: string}>}
 */
export const submit = (name, job) =>
  call("POST", `queues/${name}/jobs`, job.payload, {
    "Content-Type": asHeader(job.type),
    "Weir-Key": asHeader(job.key),
    "Weir-Priority": job.priority,
  });

/** @param {string} name @param {string} id @returns {Promise<Job>} */
export const getJob = (name, id) => call("GET", `queues/${name}/jobs/${part(id)}`);

/** @param {string} name @param {string} id @returns {Promise<Job>} */
export const cancelJob = (name, id) => call("DELETE", `queues/${name}/jobs/${part(id)}`);

/** @param {string} name @param {string} cursor @param {number} limit @returns {Promise<DeadPage>} */
export const getDead = (name, cursor, limit) => call("GET", `queues/${name}/dead?cursor=${part(cursor)}&limit=${limit}`);

/** @param {string} name @param {string[]} [ids] all if left out @returns {Promise<Replayed>} */
export const replay = (name, ids) => call("POST", `queues/${name}/dead/replay`, JSON.stringify({ ids }));
