// A chart of values per second, drawn as SVG at the size that it is shown.

import { clock, compact } from "./format.js";

/**
 * @typedef {object} Series
 * @property {string} name its CSS class
 * @property {(number | null)[]} values one a second; null leaves a gap in a line
 * @property {number[]} [floor] makes it an area, from here up to its values
 *
 * @typedef {object} Plot
 * @property {number} first the Unix time of the first value
 * @property {number} length the number of values in each series
 * @property {Series[]} series back to front
 * @property {number | null} cursor the index to point at
 */

const margin = { left: 36, right: 2, top: 8, bottom: 20 };
const labelWidth = 56;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string} [text] */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/** Round values from zero, of which the last is above the peak. @param {number} peak */
function valueTicks(peak) {
  const top = Math.max(peak, 1) * 1.08;
  const magnitude = 10 ** Math.floor(Math.log10(top / 4));
  const step = magnitude * ([1, 2, 2.5, 5].find((factor) => factor * magnitude * 4 >= top) ?? 10);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, i) => i * step);
}

/** @param {Element} svg @param {Plot} plot */
export function draw(svg, { first, length, series, cursor }) {
  const { width, height } = svg.getBoundingClientRect();
  if (width === 0) return;
  const right = width - margin.right;
  const bottom = height - margin.bottom;
  const ticks = valueTicks(Math.max(...series.flatMap((s) => s.values.map((value) => value ?? 0))));
  const x = (/** @type {number} */ i) => margin.left + (i / (length - 1)) * (right - margin.left);
  const y = (/** @type {number} */ value) => bottom - (value / ticks[ticks.length - 1]) * (bottom - margin.top);
  const point = (/** @type {number | null} */ value, /** @type {number} */ i) => `${x(i).toFixed(1)} ${y(value ?? 0).toFixed(1)}`;

  const parts = ticks.flatMap((tick) => [
    shape("path", { class: "grid", d: `M${margin.left} ${Math.round(y(tick)) + 0.5}H${right}` }),
    shape("text", { x: margin.left - 6, y: y(tick) + 4, "text-anchor": "end" }, compact(tick)),
  ]);
  const every = [15, 30, 60].find((seconds) => x(seconds) - x(0) > 1.5 * labelWidth) ?? 120;
  for (let i = 0; i < length; i++) {
    if ((first + i) % every !== 0 || x(i) + labelWidth / 2 > width) continue;
    parts.push(shape("text", { x: x(i), y: height - 4, "text-anchor": "middle" }, clock(first + i)));
  }
  for (const { name, values, floor } of series) {
    const d = floor
      ? `M${[...values.map(point), ...floor.map(point).reverse()].join("L")}Z`
      : values.map((value, i) => (value === null ? "" : `${typeof values[i - 1] === "number" ? "L" : "M"}${point(value, i)}`)).join("");
    parts.push(shape("path", { class: `${floor ? "area" : "stroke"} ${name}`, d }));
  }
  if (cursor !== null) parts.push(shape("path", { class: "cursor", d: `M${x(cursor)} ${margin.top}V${bottom}` }));
  svg.replaceChildren(...parts);
}

/** The index of the value under a pointer. @param {Element} svg @param {PointerEvent} event @param {number} length */
export function indexAt(svg, event, length) {
  const { left, width } = svg.getBoundingClientRect();
  return Math.round(((event.clientX - left - margin.left) / (width - margin.left - margin.right)) * (length - 1));
}
