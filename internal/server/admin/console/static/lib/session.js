// Who is at the console, and which groups they see.

import * as api from "./api.js";
import { leaveOut, param } from "./route.js";

/** @import { Operator } from "./types.js" */

const freshMillis = 15_000;
const mostGroups = 1000;

/** @type {Operator} */
const nobody = { name: "", may_change: false, group: "", debug_faults: false };

export let operator = nobody;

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

/** Has the next refresh list the groups again, since one has come or gone. */
export function groupsChanged() {
  loadedAt = -Infinity;
}

/** Drops what is known of a session that has ended. */
export function forget() {
  [operator, names, loadedAt] = [nobody, [], -Infinity];
}

/** Says that the page's address names a group that is gone, or is not the operator's. */
export class WrongGroup extends Error {}

/**
 * Loads a page, unless its address names a group that cannot be shown. Showing another in its place could have the wrong queue purged.
 * @template Loaded
 * @param {() => Promise<Loaded>} load
 */
export async function inPickedGroup(load) {
  const picked = param("group");
  const foreign = operator.group && [picked, param("in")].find((group) => group && group !== operator.group);
  if (foreign) {
    leaveOut(foreign);
    throw new WrongGroup(`this address is about the group ${foreign}, and your login sees only the group ${operator.group}`);
  }
  try {
    const loaded = await load();
    leaveOut("");
    return loaded;
  } catch (error) {
    if (!picked || !isNotFound(error) || !(await api.groups({ group: picked }).then(() => false, isNotFound))) throw error;
    leaveOut(picked);
    groupsChanged();
    throw new WrongGroup(`there is no group ${picked}; it may have been deleted`);
  }
}

/** @param {unknown} error */
const isNotFound = (error) => error instanceof api.Failure && error.status === 404;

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
