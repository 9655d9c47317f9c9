// Links to the pages of single things.

import { h } from "../lib/dom.js";
import { listOf, nameOf } from "../lib/names.js";
import { href } from "../lib/route.js";

/**
 * @import { Place } from "../lib/api.js"
 * @import { View } from "../lib/dom.js"
 * @import { Params } from "../lib/route.js"
 * @import { Filter } from "../lib/types.js"
 */

const longestLabel = 160;

/**
 * A very long label keeps its two ends, where names differ, so that one row cannot fill the screen.
 * @param {string} address
 * @param {View} label
 */
function anchor(address, label) {
  const characters = typeof label === "string" && label.length > longestLabel ? [...label] : [];
  if (characters.length <= longestLabel) return h("a", { class: "name", href: address }, label);
  const end = longestLabel / 4;
  return h("a", { class: "name", href: address, title: String(label) }, `${characters.slice(0, end).join("")}…${characters.slice(-end).join("")}`);
}

/**
 * @param {string} page
 * @param {Params} params
 * @param {View} label
 */
export const link = (page, params, label) => anchor(href(page, params), label);

/**
 * The address of the page that shows a place.
 * @param {Place} place
 */
export function placeHref({ group, address }) {
  return listOf(address) === "topics" ? href("topics", { search: nameOf(address) }) : href("browse", { in: group, address });
}

/**
 * @param {Place} place
 * @param {import("../lib/dom.js").View} [label]
 */
export const placeLink = (place, label = nameOf(place.address)) => anchor(placeHref(place), label);

/**
 * @param {string} group
 * @param {string} name
 */
export const clientLink = (group, name) => name && link("client", { in: group, name }, name);

/**
 * @param {Place} place
 * @param {string | undefined} position None for a topic's retained message.
 * @param {View} label
 * @param {string} [id] The message's, so that the page shows no other that comes to its position.
 */
export const messageLink = ({ group, address }, position, label, id) => link("message", { in: group, address, position, id }, label);

/**
 * A button that leads to the trace of some messages.
 * @param {string} group
 * @param {Params} params
 * @param {string} [look]
 */
export const traceLink = (group, params, look = "") => h("a", { class: `button ${look}`, href: href("trace", { in: group, ...params }) }, "Trace");

/**
 * What a subscriber asked for, as its client spelled it.
 * @param {Filter[] | undefined} filters
 * @param {number} most How many to name.
 */
export function filterText(filters, most) {
  const texts = (filters ?? []).map(({ destination, mqtt, selector }) => (mqtt || nameOf(destination)) + (selector ? ` where ${selector}` : ""));
  return texts.slice(0, most).join(", ") + (texts.length > most ? ` and ${texts.length - most} more` : "");
}

/**
 * A link to a list, under its name in the menu.
 * @param {string} page
 */
export const listLink = (page) => link(page, {}, page.charAt(0).toUpperCase() + page.slice(1));
