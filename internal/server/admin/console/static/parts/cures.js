// What the broker advises about an alarm or a hold, and where that can be done.

import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";

/**
 * The broker's words, with what stands between backticks as a command.
 * @param {string} cure
 */
export const cureText = (cure) => cure.split("`").map((part, i) => (i % 2 === 1 ? h("code", {}, part) : part));

/**
 * The address of a page that the broker has named, with the group that the operator has picked.
 * @param {string} link As in "#/browse?address=q".
 */
export function cureHref(link) {
  const [page = "", query] = link.slice("#/".length).split("?");
  return href(page, Object.fromEntries(new URLSearchParams(query)));
}
