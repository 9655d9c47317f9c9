// Who is at the console, and which groups they see.

import * as api from "./api.js";
import { param } from "./route.js";

/** @import { Operator } from "./types.js" */

const freshMillis = 15_000;
const mostGroups = 1000;

/** @type {Operator} */
export let operator = { name: "", may_change: false, group: "", debug_faults: false };

/** @type {string[]} */
let names = [];
let loadedAt = -Infinity;

/** Asks the broker again, if it is a while since the last time. */
export async function renew() {
  if (performance.now() - loadedAt < freshMillis) return;
  const [who, list] = await Promise.all([api.whoami({}), api.groups({ sort: "name", limit: mostGroups }).catch(unlessUnavailable)]);
  operator = who;
  if (!list) return;
  names = list.items.map((group) => group.name);
  loadedAt = performance.now();
}

/**
 * A node that has never had a majority cannot list the groups, and its cluster page is needed most then.
 * @param {unknown} error
 */
function unlessUnavailable(error) {
  if (!(error instanceof api.Failure && error.status === 503)) throw error;
}

/** The groups to choose from. */
export const groups = () => [...new Set([...names, scope()])].filter(Boolean);

/** The group that the pages are narrowed to; empty for all. */
export const scope = () => operator.group || param("group");

/** Whether a list may hold things of several groups. */
export const spansGroups = () => !scope() && names.length > 1;

/** The group of what this page shows, or of what is made here unless the operator picks another. */
export const home = () => param("in") || scope() || "default";
