// Keeps the present page up to date.

import { admission, gaps } from "./api.js";
import * as session from "./session.js";

/**
 * @import { View } from "./dom.js"
 * @typedef {() => Promise<() => View>} Loader Asks the broker, and returns a function that describes the answer.
 * @typedef {() => Loader} Page Called once a visit; its variables hold what must outlast a refresh.
 */

const intervalMillis = 2000;

/** A slow broker is asked less often, so that the console takes at most this share of its time. */
const mostShare = 0.2;

/**
 * The last good view. It is out of date if there is a problem, or while the operator is waiting for another.
 * @type {{view?: () => View, problem?: unknown, missing: [what: string, reason: string][], waiting: boolean, paused: boolean}}
 */
export const shown = { missing: [], waiting: false, paused: false };

/** @type {Loader | undefined} */
let loader;
let turn = 0;
let timer = 0;

/** Draws the page again from what is already known. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/**
 * Leaves the present page for another.
 * @param {Page} page
 */
export function visit(page) {
  loader = page();
  shown.view = shown.problem = undefined;
  reload();
}

/** Drops the page and all that it knows, until the next visit. */
export function stop() {
  clearTimeout(timer);
  turn++;
  loader = undefined;
  Object.assign(shown, { view: undefined, problem: undefined, missing: [], waiting: false, paused: false });
}

/** Refreshes because the operator asked for something else, and shows that it is on its way. */
export function reload() {
  shown.waiting = true;
  redraw();
  refresh();
}

/** Loads the page now, and again every little while. An answer that has been overtaken is dropped. */
export async function refresh() {
  const load = loader;
  if (!load || admission.out) return;
  clearTimeout(timer);
  const mine = ++turn;
  const started = performance.now();
  const outcome = await session.renew().then(() => gaps.clear()).then(() => session.inPickedGroup(load))
    .then((view) => ({ view, problem: undefined, missing: [...gaps] }), (problem) => ({ problem }));
  if (mine !== turn) return;
  Object.assign(shown, outcome, { waiting: false });
  if (shown.problem instanceof session.WrongGroup) shown.view = undefined;
  const wait = Math.max(intervalMillis, (performance.now() - started) / mostShare);
  timer = setTimeout(tick, Math.min(wait, 15 * intervalMillis));
  redraw();
}

/** Refreshes, unless nobody is looking or the operator wants the page to hold still. */
export function tick() {
  if (!shown.paused && !document.hidden) refresh();
}

/** Stops or resumes refreshing. */
export function togglePause() {
  shown.paused = !shown.paused;
  redraw();
  tick();
}
