// What every button and form shares: permission, one call at a time, and a word on how it went.

/** @import {Grant} from "./api.js" */
import { byId, make, setText } from "./dom.js";

/** Fires "change" after every action, so that the page shows its effect at once. */
export const actions = new EventTarget();

/** @type {string[]} */
let scopes = [];

/** @param {HTMLButtonElement} button */
function permit(button) {
  const needs = button.dataset.needs ?? "read";
  button.disabled = !scopes.includes(needs) && !scopes.includes("admin");
  button.title = button.disabled ? `Needs a token with the ${needs} scope` : "";
}

/** Disables what the token may not do. @param {Grant} grant */
export function applyGrant(grant) {
  scopes = grant.scopes;
  for (const button of document.querySelectorAll("button")) if (button.dataset.needs) permit(button);
}

/** @param {string} text @param {"read" | "admin"} needs */
export function smallButton(text, needs) {
  const button = make("button", "small", text);
  button.dataset.needs = needs;
  permit(button);
  return button;
}

let toastTimer = 0;

/** @param {string} text @param {"ok" | "stuck"} level */
function toast(text, level) {
  byId("toast").dataset.level = level;
  setText("toast", text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText("toast", ""), level === "ok" ? 4000 : 10_000);
}

/** @typedef {() => Promise<string | void>} Action resolves to what to tell the reader, if anything */

/** Errors show in the control's form if it has one, since a dialog would cover a toast. @param {HTMLElement} control @param {Action} action */
async function run(control, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  const errorLine = control.closest("form")?.querySelector(".error");
  if (errorLine) setText(errorLine, "");
  try {
    const message = await action();
    if (message) toast(message, "ok");
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (errorLine) setText(errorLine, message);
    else toast(message, "stuck");
  }
  control.ariaBusy = null;
  actions.dispatchEvent(new Event("change"));
}

/** @param {HTMLElement} button @param {Action} action */
export function onClick(button, action) {
  button.addEventListener("click", () => run(button, action));
}

/** @param {string} id of a form @param {Action} action */
export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    run(byId(id), action);
  });
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector("[data-close]")?.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.querySelector(".error")?.replaceChildren());
}
