// Small DOM helpers. Text reaches the page only as text nodes.

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} id */
export const dialog = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, which keeps a selection and spares screen readers a repeat.
 * @param {Element | string} target an element or its id
 * @param {string} text
 */
export function setText(target, text) {
  const element = typeof target === "string" ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
}

/** @param {HTMLElement} bar @param {number} share from 0 to 1 */
export function setMeter(bar, share) {
  bar.style.width = `${share > 0 ? Math.max(1, Math.min(share, 1) * 100) : 0}%`;
  bar.classList.toggle("high", share >= 0.8);
}

/**
 * A list whose rows outlive each refresh, so that focus and clicks are not lost.
 * @template Item
 */
export class Rows {
  /** @type {Map<string, Row<Item>>} */
  #rows = new Map();

  /** @param {Element} parent @param {(item: Item) => string} keyOf @param {(item: Item) => Row<Item>} create */
  constructor(parent, keyOf, create) {
    this.parent = parent;
    this.keyOf = keyOf;
    this.create = create;
  }

  /** @param {Item[]} items */
  show(items) {
    const focused = document.activeElement;
    const keys = new Set(items.map(this.keyOf));
    for (const [key, row] of this.#rows) {
      if (keys.has(key)) continue;
      row.element.remove();
      this.#rows.delete(key);
    }
    let next = this.parent.firstElementChild;
    for (const item of items) {
      const row = this.#rows.get(this.keyOf(item)) ?? this.create(item);
      this.#rows.set(this.keyOf(item), row);
      row.update(item);
      if (row.element === next) next = next.nextElementSibling;
      else this.parent.insertBefore(row.element, next);
    }
    // Moving an element drops its focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  }
}

/**
 * @template Item
 * @typedef {{element: Element, update: (item: Item) => void}} Row
 */
