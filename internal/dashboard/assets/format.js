// Numbers, times and names as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} n */
export const amount = (n) => (n < 10 ? fine.format(n) : n < 100_000 ? count(n) : compact(n));

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.floor(Math.log2(Math.max(n, 1)) / 10);
  return `${amount(n / 1024 ** power)} ${units[power]}`;
}

/** Shows the two largest units. @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1).replace(".0", "")}s`;
  const s = Math.round(seconds);
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86_400) return `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
  return `${count(Math.floor(s / 86_400))}d ${Math.floor((s % 86_400) / 3600)}h`;
}

/** @param {number} unix */
export const clock = (unix) => new Date(unix * 1000).toLocaleTimeString([], { hourCycle: "h23" });

let serverAheadMs = 0;

/** Makes relative times right even if this machine's clock is not. @param {number} unix */
export function noteServerTime(unix) {
  const ahead = unix * 1000 - Date.now();
  // The server's time is rounded down, and took a while to come.
  serverAheadMs = Math.abs(ahead) > 3000 ? ahead : 0;
}

/** @param {string} time in RFC 3339 */
export const secondsUntil = (time) => (Date.parse(time) - Date.now() - serverAheadMs) / 1000;

/** @param {string} time in RFC 3339 */
export function relative(time) {
  const seconds = Math.round(secondsUntil(time));
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

/** @param {string} time in RFC 3339 */
export const moment = (time) => `${new Date(time).toLocaleString([], { hourCycle: "h23" })} (${relative(time)})`;

/** Turns a name such as key_rate into "Key rate". @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @type {Record<string, number>} */
const unitSeconds = { ns: 1e-9, us: 1e-6, µs: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600, d: 86_400 };

/** Reads a rate as the API writes it, such as 5/500ms. @param {string} rate @returns {number | null} null if unlimited */
export function perSecond(rate) {
  const [jobs, period] = rate.split("/");
  if (!period) return null;
  let seconds = 0;
  for (const [, n, unit] of period.matchAll(/([\d.]*)([a-zµ]+)/g)) seconds += Number(n || 1) * unitSeconds[unit];
  return Number(jobs) / seconds;
}

const previewBytes = 16 * 1024;

/** Shows the start of a payload as text, or in hex if it is not UTF-8. @param {string} base64 */
export function preview(base64) {
  const all = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  if (all.length === 0) return "(empty)";
  const start = all.subarray(0, previewBytes);
  const cut = start.length < all.length;
  const rest = cut ? `\n… and ${bytes(all.length - start.length)} more` : "";
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: cut }) + rest;
  } catch {
    return `(not UTF-8, so in hex)\n${Array.from(start, (b) => b.toString(16).padStart(2, "0")).join(" ")}${rest}`;
  }
}
