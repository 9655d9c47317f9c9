// The messages that the operator has ticked.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { redraw } from "../lib/live.js";

/**
 * @import { Message } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

/**
 * Only the operator changes them: a tick outlasts paging, and its message's leaving.
 * So a button for the ticked ones never turns into one for all.
 */
export class Ticks {
  /** @type {Map<string, Message>} */
  #ticked = new Map();
  #filter = "";

  /** @param {(message: Message) => string} keyOf */
  constructor(keyOf) {
    this.keyOf = keyOf;
  }

  get all() {
    return [...this.#ticked.values()];
  }

  clear = () => {
    this.#ticked.clear();
    redraw();
  };

  /**
   * Forgets them when the operator asks for other messages.
   * @param {string} filter
   */
  keepFor(filter) {
    if (filter !== this.#filter) this.#ticked.clear();
    this.#filter = filter;
  }

  /**
   * The button that unticks all. It tells of those that are out of sight.
   * @param {Message[]} rows
   */
  clearButton(rows) {
    const unseen = this.#ticked.size - rows.filter((message) => this.#ticked.has(this.keyOf(message))).length;
    return h("button", { key: "untick", class: "quiet", onclick: this.clear }, "Select none", unseen > 0 && ` (${count(unseen)} not on this page)`);
  }

  /**
   * @param {Message[]} rows
   * @returns {Column<Message>}
   */
  column(rows) {
    return { title: "Select", kind: "pick", head: this.#box("Select all on this page", rows), cell: (message) => this.#box(`Select ${message.id}`, [message]) };
  }

  /**
   * @param {string} label
   * @param {Message[]} messages
   */
  #box(label, messages) {
    const has = (/** @type {Message} */ message) => this.#ticked.has(this.keyOf(message));
    const open = messages.filter((message) => !message.delivered_to || has(message)); // nothing can be done to one that a consumer has
    const n = open.filter(has).length;
    const checked = n > 0 && n === open.length;
    const toggle = () => {
      for (const message of open) {
        if (checked) this.#ticked.delete(this.keyOf(message));
        else this.#ticked.set(this.keyOf(message), message);
      }
      redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, disabled: open.length === 0, indeterminate: n > 0 && !checked, onchange: toggle });
  }
}
