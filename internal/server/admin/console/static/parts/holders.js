// The disk, and who holds it.

import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { kindName } from "../lib/names.js";
import { spansGroups } from "../lib/session.js";
import { age, detail, meter } from "./blocks.js";
import { link, placeLink } from "./links.js";

/** @import { Holder, Store } from "../lib/types.js" */

/**
 * A holder's name, over what it is and since when nobody has read from it.
 * @param {Holder} holder
 */
export function holderName(holder) {
  const { group, kind, address, consumers, last_seen } = holder;
  const inGroup = spansGroups() && group;
  const unread = consumers === 0 && last_seen > 0 && `no consumer for ${age(last_seen)}`;
  if (address) return [placeLink(holder, holder.name), detail(inGroup, kindName(kind), unread)];
  return [link(kind, { in: group }, kindName(kind)), detail(inGroup)]; // retained or scheduled
}

/**
 * How close the data folder is to keeping new messages out.
 * @param {Store} store
 */
export function storeMeter(store) {
  return h("div", { class: "use" },
    h("span", {}, h("strong", {}, `${count(100 * store.usage)}%`), " of the nearest limit"),
    h("span", { class: "muted" }, `${bytes(store.allocated_bytes)} in the data folder, ${bytes(store.free_bytes)} free`),
    meter("Disk use", store.usage, storeTone(store)));
}

/** @param {Store} store */
export const storeTone = ({ state }) => (state === "ok" ? "accent" : state === "warning" ? "warn" : "bad");
