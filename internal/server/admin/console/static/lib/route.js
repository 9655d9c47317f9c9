// Where the operator is: #/PAGE?PARAMS. All that decides what a page lists is kept here, so that
// it can be bookmarked, and Back returns to it. `group` is the picker's choice, and goes along on
// every link; `in` is the group of the one thing that a page shows.

/** @typedef {Record<string, string | number | undefined>} Params */

/** The page's name; empty for the overview. */
export const page = () => /^#\/([^?]*)/.exec(location.hash)?.[1] ?? "";

const params = () => new URLSearchParams(/\?.*/.exec(location.hash)?.[0]);

/**
 * A parameter of the present page, or "".
 * @param {string} name
 */
export const param = (name) => params().get(name) ?? "";

/**
 * A query string, without the values that are empty or 0.
 * @param {Params} values
 */
export function query(values) {
  const given = Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

let refused = "";

/**
 * Keeps a group that cannot be shown off all links.
 * @param {string} group
 */
export function leaveOut(group) {
  refused = group;
}

/**
 * The address of a page.
 * @param {string} name
 * @param {Params} [values]
 */
export const href = (name, values) => `#/${name}${query({ group: param("group") === refused ? "" : param("group"), ...values })}`;

/**
 * Changes parameters of the present page, which keeps its state and its place in the history.
 * @param {Params} changes
 * @param {string[]} [cursors] Those of the earlier pages of a list, for trail().
 */
export function amend(changes, cursors = []) {
  history.replaceState(cursors, "", href(page(), { ...Object.fromEntries(params()), ...changes }));
  dispatchEvent(new Event("amend"));
}

/** @returns {string[]} The cursors that were last given to amend(). */
export const trail = () => (Array.isArray(history.state) ? history.state : []);
