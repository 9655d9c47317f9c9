// Logs in and out, and empties the tab when its session has ended.

import { Failure, admission, call, now, reader, whoami } from "./api.js";
import { redraw, stop } from "./live.js";
import { query } from "./route.js";
import { forget, operator } from "./session.js";

/** @typedef {{oidc_label?: string, oidc_url?: string}} LoginOptions */

const watchMillis = 2000;
const hiddenWatchMillis = 15_000;

/** What the broker says, in the page's address, of a log-in by OpenID Connect that has failed. */
const oidcFailures = new Map([
  ["denied", "your account has no role at this broker"],
  ["unavailable", "the provider, or the broker's list of groups, cannot be reached; the broker's log says why"],
  ["failed", "the log-in through the provider did not succeed; try again"],
]);

/**
 * What the log-in page shows.
 * @type {{options: LoginOptions, note: string, problem: string, busy: boolean}}
 */
export const form = { options: {}, note: "", problem: "", busy: false };

let oidcFailure = oidcFailures.get(new URLSearchParams(location.search).get("oidc") ?? "") ?? "";
if (oidcFailure) history.replaceState(null, "", location.pathname + location.hash);

/** @type {(params: {}) => Promise<LoginOptions>} */
const loginOptions = reader("login");

/** Removes all that a session has shown. The address stays, so the next log-in returns to it. */
function clear() {
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.close();
    dialog.remove();
  }
  document.getElementById("notices")?.replaceChildren();
  stop();
  forget();
}

/** @param {string} note Why, for the log-in page. */
function leave(note) {
  if (admission.out) return;
  admission.out = true;
  admission.turn++;
  Object.assign(form, { note: oidcFailure ? "" : note, problem: oidcFailure });
  oidcFailure = "";
  clear();
  redraw();
  document.querySelector("input")?.focus();
  watch();
}

function enter() {
  admission.out = false;
  admission.turn++;
  clear();
  dispatchEvent(new Event("enter"));
}

/**
 * @param {string} user
 * @param {string} password
 */
export async function logIn(user, password) {
  if (form.busy) return;
  Object.assign(form, { busy: true, note: "", problem: "" });
  redraw();
  try {
    await call("POST", "login", {}, { user, password, console_url: new URL(".", location.origin + location.pathname).href });
    await whoami({}).catch((error) => {
      throw error instanceof Failure && error.status === 401 ? new Error("the password is right, but this browser has not kept the session's cookie") : error;
    });
    if (admission.out) enter();
  } catch (error) {
    form.problem = error instanceof Failure && error.status === 0 ? "the broker does not answer" : error instanceof Error ? error.message : String(error);
  }
  form.busy = false;
  redraw();
}

/** Fails, and leaves the page as it is, unless the broker has ended the session. */
export async function logOut() {
  await call("POST", "logout", {});
  leave("you have logged out");
}

/** Where a log-in by OpenID Connect begins, to end at the present page. */
export const oidcURL = () => form.options.oidc_url + query({ page: location.hash.slice(1) });

/** Notices what a page that is paused or hidden would not: that the session has ended, or that another tab has logged in. */
async function watch() {
  if (admission.out) {
    form.options = await loginOptions({}).catch(() => form.options);
    redraw();
  } else if (!operator.session_ends) {
    return;
  }
  const [turn, known] = [admission.turn, operator];
  const who = await whoami({}).catch(() => undefined);
  if (turn !== admission.turn) return;
  if (!who) {
    if (now() > (known.session_ends ?? Infinity)) leave("the session has ended while the broker could not be reached");
  } else if (admission.out || (known.name && who.name !== known.name)) {
    enter();
  } else {
    operator.session_ends = who.session_ends;
  }
}

async function keepWatching() {
  await watch();
  setTimeout(keepWatching, document.hidden || admission.out ? hiddenWatchMillis : watchMillis);
}

addEventListener("loggedout", (event) => {
  const why = event instanceof CustomEvent ? String(event.detail) : "";
  leave(why.startsWith("the session") ? why : operator.name ? "the session has ended" : "");
});
document.addEventListener("visibilitychange", watch);
for (const input of ["pointerdown", "keydown", "wheel"]) {
  addEventListener(input, () => { admission.active = true; }, { capture: true, passive: true });
}
keepWatching();
