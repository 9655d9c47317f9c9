// The pieces that pages are laid out with.

import { now } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, moment } from "../lib/format.js";
import { operator } from "../lib/session.js";
import { icon } from "./icons.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { IconName } from "./icons.js"
 * @typedef {"accent" | "second" | "good" | "warn" | "bad" | "plain"} Tone
 */

/** A longer title scrolls, so that the page's buttons and figures stay in sight. */
const longTitle = 160;

/**
 * The top of a page.
 * @param {{title: string, parents?: View[], badges?: View, about?: View, actions?: View}} parts
 */
export function heading({ title, parents, badges, about, actions }) {
  const name = title.length > longTitle ? "name capped" : "name";
  return h("header", {},
    h("div", {},
      parents && h("nav", { class: "crumbs", "aria-label": "Above this page" }, parents.map((parent) => parent && [parent, icon("right")])),
      h("h1", {}, h("span", { class: name }, title), badges),
      about && h("p", { class: `muted ${name}` }, about)),
    h("div", { class: "row" }, actions));
}

/**
 * A titled box.
 * @param {string} title
 * @param {View} aside What stands across from the title.
 * @param {View[]} content
 */
export function card(title, aside, ...content) {
  return h("section", { class: "card", key: title }, h("header", { class: "row" }, h("h2", {}, title), aside), content);
}

/**
 * What stands where there is nothing to list.
 * @param {IconName} picture
 * @param {string} title
 * @param {View} advice
 * @param {View[]} actions
 */
export function empty(picture, title, advice, ...actions) {
  return h("div", { class: "empty" }, icon(picture), h("h2", {}, title), h("p", { class: "muted name" }, advice), h("div", { class: "row" }, actions));
}

/**
 * A button that changes the broker. An operator who may only read does not see it.
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [look] Its classes.
 */
export const action = (label, onclick, look) => operator.may_change && h("button", { class: look, onclick }, label);

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/**
 * A row of large figures.
 * @param {([label: string, value: View, note?: View] | null)[]} figures
 */
export function tiles(figures) {
  return h("dl", { class: "tiles" }, figures.filter((tile) => tile !== null).map(([label, value, note]) =>
    h("div", { class: "card" }, h("dt", {}, label), h("dd", { class: "value" }, value), h("dd", { class: "muted" }, note))));
}

/**
 * Labelled values. Those that are empty are left out.
 * @param {[label: string, value: View][]} pairs
 */
export function facts(pairs) {
  return h("dl", { class: "facts" }, pairs.map(([label, value]) => value && [h("dt", {}, label), h("dd", { class: "name" }, value)]));
}

/**
 * A bar that is filled to a share.
 * @param {string} label
 * @param {number} share From 0 to 1.
 * @param {Tone} [tone] By default it turns amber at 75% and red at 90%.
 */
export function meter(label, share, tone = share >= 0.9 ? "bad" : share >= 0.75 ? "warn" : "accent") {
  const percent = Math.min(100, 100 * share || 0);
  return h("svg", { class: `meter ${tone}`, role: "meter", "aria-label": label, "aria-valuenow": Math.round(percent) },
    h("rect", { width: `${percent}%`, height: "100%" }));
}

/**
 * A count that fades at zero, so that the others stand out.
 * @param {number} n
 * @param {Tone | "strong"} [tone] For a count that is not zero.
 */
export const figure = (n, tone) => h("span", { class: n === 0 ? "muted" : tone && `toned ${tone}` }, count(n));

/**
 * How long it is since a time.
 * @param {number} at
 */
export const age = (at) => duration((now() - at) / 1000);

/**
 * How long ago a time was; nothing if it is 0.
 * @param {number} at
 */
export function ago(at) {
  return at > 0 && h("time", { title: moment(new Date(at)) }, now() - at < 2000 ? "just now" : `${age(at)} ago`);
}

/**
 * Parts of one line, with dots between those that are not empty.
 * @param {View[]} parts
 * @returns {View}
 */
export const dotted = (...parts) => parts.filter(Boolean).map((part, i) => [i > 0 && " · ", part]);

/**
 * A quieter second line in a cell.
 * @param {View[]} parts
 */
export const detail = (...parts) => parts.some(Boolean) && h("div", { class: "detail name" }, dotted(...parts));
