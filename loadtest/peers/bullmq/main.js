// BullMQ's producer and worker. internal/stamp defines the payloads and the log of starts.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const text = /** @type {const} */ ({ type: "string" });
const { values: flags, positionals: [command] } = parseArgs({
  allowPositionals: true,
  options: { redis: text, jobs: text, gap: text, max: text, window: text, concurrency: text, to: text, log: text },
});
const connection = new Redis(`redis://${flags.redis}`, { maxRetriesPerRequest: null });
// Keeping no finished job and next to no events is BullMQ's fastest setting.
const queueOptions = { connection, defaultJobOptions: { removeOnComplete: true }, streams: { events: { maxLen: 100 } } };

/** Microseconds since 1970, as the Go side counts them. */
const micros = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

/** @param {number} n @returns {string} 256 bytes as JSON */
const payload = (n) => n.toString(16).padStart(14, "0").padEnd(254, "x");

/** Adds jobs numbered from 0. */
async function fill() {
  const queue = new Queue("bench", queueOptions);
  const total = Number(flags.jobs);
  for (let first = 0; first < total; first += 1000) {
    const length = Math.min(1000, total - first);
    await queue.addBulk(Array.from({ length }, (_, i) => ({ name: "job", data: payload(first + i) })));
  }
}

/** Adds jobs one at a time, each numbered with the moment of its submit. */
async function trickle() {
  const queue = new Queue("bench", queueOptions);
  await queue.waitUntilReady();
  for (let i = 0; i < Number(flags.jobs); i++) {
    await sleep(Number(flags.gap) * (0.5 + Math.random()));
    await queue.add("job", payload(micros()));
  }
}

const agent = new http.Agent({ keepAlive: true });

/** @param {string} url @param {string} data @returns {Promise<void>} */
function post(url, data) {
  return new Promise((resolve, reject) => {
    http.request(url, { method: "POST", agent }, (reply) => {
      reply.resume().on("end", () => Number(reply.statusCode) < 300 ? resolve() : reject(new Error(reply.statusMessage)));
    }).on("error", reject).end(JSON.stringify(data));
  });
}

/** Works from SIGUSR2, so that a fleet starts together, until SIGTERM. */
async function work() {
  /** @type {number[]} */
  const starts = [];
  /** @param {import("bullmq").Job<string>} job */
  const handle = async ({ data }) => {
    if (flags.to) await post(flags.to, data);
    else starts.push(micros(), parseInt(data.slice(0, 14), 16));
  };
  const limiter = Number(flags.max) > 0 ? { max: Number(flags.max), duration: Number(flags.window) } : undefined;
  const worker = new Worker("bench", handle, { connection, limiter, concurrency: Number(flags.concurrency), autorun: false });
  const [released, stopped] = [once(process, "SIGUSR2"), once(process, "SIGTERM")];
  await worker.waitUntilReady();
  console.error("ready");
  await released;
  await Promise.race([worker.run(), stopped]);
  await worker.close();
  writeFileSync(String(flags.log), BigInt64Array.from(starts, BigInt));
}

await { fill, trickle, work }[command]();
process.exit(0);
