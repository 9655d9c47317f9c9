// Searching and paging. The broker does both, and the page's address remembers them.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { amend, param, trail } from "../lib/route.js";
import { input, select } from "./form.js";

/** @import { View } from "../lib/dom.js" */

const sizes = ["25", "50", "200", "1000"];
const usualSize = "50";
const typingMillis = 200;

let typingTimer = 0;
addEventListener("hashchange", () => clearTimeout(typingTimer));

/** How many rows a page has. */
export const limit = () => Number(sizes.find((size) => size === param("limit")) ?? usualSize);

/** How many rows come before this page. */
export const offset = () => Math.max(0, Math.floor(Number(param("offset"))) || 0);

/**
 * A field that narrows the list as the operator types.
 * @param {string} label
 */
export function searchBox(label) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  function typed({ currentTarget: box }) {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => amend({ search: box.value, offset: 0, cursor: "" }), typingMillis);
  }
  return input({ type: "search", class: "search", placeholder: label, "aria-label": label, value: param("search"), oninput: typed });
}

/**
 * A button of a pager. It is dimmed rather than disabled, so that it keeps the focus at the last page.
 * @param {string} label
 * @param {boolean} possible
 * @param {() => void} go
 */
export const step = (label, possible, go) => h("button", { class: "quiet", "aria-disabled": !possible, onclick: possible && go }, label);

/**
 * @param {string} summary
 * @param {View} steps
 */
function pager(summary, steps) {
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const resize = (event) => amend({ limit: event.currentTarget.value, offset: 0, cursor: "" });
  return h("footer", { class: "pager row" },
    h("span", { class: "muted" }, summary),
    steps && h("label", { class: "row muted" }, "Rows", select({ value: String(limit()), onchange: resize }, sizes)),
    steps && h("nav", { "aria-label": "Paging" }, steps));
}

/**
 * The foot of a list that is paged by offset.
 * @param {number} total
 */
export function offsetPager(total) {
  const [from, to] = [offset(), Math.min(offset() + limit(), total)];
  return pager(`${count(from + 1)}–${count(to)} of ${count(total)}`, total > Number(sizes[0]) && [
    step("First", from > 0, () => amend({ offset: 0 })),
    step("Previous", from > 0, () => amend({ offset: Math.max(0, from - limit()) })),
    step("Next", to < total, () => amend({ offset: to })),
    step("Last", to < total, () => amend({ offset: lastOffset(total) })),
  ]);
}

/**
 * Where the last page starts.
 * @param {number} total
 */
export const lastOffset = (total) => Math.max(0, Math.ceil(total / limit()) - 1) * limit();

/**
 * The foot of a list that is paged by cursor.
 * @param {{items: unknown[], next: string, total: number, stopped_after?: number}} page
 * @param {string} [among] What the page is a part of, if not the whole list.
 */
export function cursorPager({ items, next, total, stopped_after }, among = count(total)) {
  const cursor = param("cursor");
  const number = trail().length > 0 ? `Page ${count(trail().length + 1)}: ` : "";
  const stopped = stopped_after ? `. The search stopped after reading ${count(stopped_after)}; Next goes on from there.` : "";
  return pager(`${number}${count(items.length)} of ${among}${stopped}`, (cursor || next || total > Number(sizes[0])) && [
    step("First", cursor !== "", () => amend({ cursor: "" })),
    step("Previous", trail().length > 0, () => amend({ cursor: trail().at(-1) }, trail().slice(0, -1))),
    step("Next", Boolean(next) && next !== cursor, () => amend({ cursor: next }, [...trail(), cursor])),
  ]);
}

/**
 * A search by cursor may find nothing in one stretch. This goes on to the next, and says whether it did.
 * @param {{items: unknown[], next: string}} page
 * @param {string} asked The address of the page when it asked.
 */
export function searchOn({ items, next }, asked) {
  const more = items.length === 0 && Boolean(next) && location.hash === asked;
  if (more) amend({ cursor: next }, trail());
  return more;
}
