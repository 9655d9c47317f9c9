// What the lists of waiting, retained and scheduled messages have in common.

import { Failure } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { amend, param } from "../lib/route.js";
import { groups, scope, spansGroups } from "../lib/session.js";
import { empty } from "./blocks.js";
import { reason } from "./dialog.js";
import { input, select } from "./form.js";
import { link } from "./links.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Params } from "../lib/route.js"
 * @import { Message, Messages } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

/** The one group that a list is about; empty for all. */
export const listedGroup = () => param("in") || scope();

/** Narrows a list of all groups to one. */
export function groupChoice() {
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const pick = (event) => amend({ in: event.currentTarget.value, cursor: "" });
  return spansGroups() && h("label", { class: "row" }, h("span", { class: "muted" }, "In"), select({ value: param("in"), onchange: pick }, groups(), "All groups"));
}

/** @returns {Column<Message> | false} */
export const groupOfMessage = () => spansGroups() && !param("in") && { title: "Group", kind: "text", cell: (message) => message.group };

/**
 * A link to a message's page, which leads back to this list as it is now.
 * @param {Message} message
 * @param {Params} where
 * @param {View} label
 */
export function listedMessage(message, where, label) {
  const list = { list_in: param("in"), selector: param("selector"), search: param("search"), limit: param("limit"), cursor: param("cursor") };
  return link("message", { in: message.group, ...list, ...where }, label);
}

/** The field for a selector. */
export function selectorForm() {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  function filter(event) {
    event.preventDefault();
    amend({ selector: String(new FormData(event.currentTarget).get("selector")).trim(), cursor: "" });
  }
  /** @param {{currentTarget: HTMLInputElement}} event */
  function cleared({ currentTarget: box }) {
    if (box.value === "" && param("selector")) box.form?.requestSubmit();
  }
  const placeholder = "Selector, such as region = 'north'";
  return h("form", { class: "row selector", onsubmit: filter },
    input({ name: "selector", type: "search", "aria-label": "Selector", placeholder, value: param("selector"), oninput: cleared }),
    h("button", {}, "Filter"));
}

/**
 * What the broker takes to be a slip in the selector.
 * @param {Messages} page
 */
export const hint = (page) => page.hint && h("p", { class: "padded name", role: "status" }, h("span", { class: "callout warn" }, `Hint: ${page.hint}.`));

/** Stands for a stretch in which a search has found nothing, while it goes on to the next. */
export const searching = () => empty("trace", "Still searching…", "Nothing has matched so far.");

/**
 * Stands for a list that the broker refused to give, as for a mistake in the selector, so that the page stays usable.
 * @param {unknown} error Any other is thrown again.
 */
export function unlisted(error) {
  if (!(error instanceof Failure) || error.status !== 400 && error.status !== 404 && error.status !== 500) throw error;
  return h("div", { role: "alert" }, empty("alarm", "The messages cannot be listed", reason(error)));
}

/**
 * The first part of a count, as a figure: 120, or 120+ if there is more to count.
 * @param {{count: number, next: string}} found
 */
export const atLeast = (found) => count(found.count) + (found.next ? "+" : "");
