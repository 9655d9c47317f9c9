// The audit log: who changed what, and who logged in.

import { reader } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, moment, sentence } from "../lib/format.js";
import { amend, param } from "../lib/route.js";
import { scope } from "../lib/session.js";
import { badge, detail, empty, heading } from "../parts/blocks.js";
import { segments } from "../parts/form.js";
import { cursorPager, limit, searchBox } from "../parts/paging.js";
import { table } from "../parts/table.js";

/**
 * @import { Params } from "../lib/route.js"
 * @typedef {{
 *   id: string, at: number, last_at: number, count: number, kind: string, operator: string, role?: string, login?: string, via?: string,
 *   address?: string, forwarded_for?: string, node?: string, group: string, action: string, target?: string, details?: string[],
 *   result: "done" | "refused" | "failed" | "unknown", error?: string
 * }} Entry
 */

/** @type {(params: Params) => Promise<{items: Entry[], next: string, total: number}>} */
const audit = reader("audit");

const kinds = { "": "All", change: "Changes", session: "Log-ins", transfer: "Transfers", refusal: "Refused" };
const tones = /** @type {const} */ ({ done: "good", refused: "warn", failed: "bad", unknown: "warn" });

/** @type {import("../lib/live.js").Page} */
export const auditPage = () => async () => {
  const [kind, search] = [param("kind"), param("search")];
  const page = await audit({ group: scope(), kind, search, cursor: param("cursor"), limit: limit() });
  const none = kind || search || param("cursor")
    ? empty("trace", "No entries match", "Try another kind, or a shorter text.", h("button", { onclick: () => amend({ kind: "", search: "", cursor: "" }) }, "Show all"))
    : empty("audit", "Nothing has been recorded", "Changes and log-ins appear here, whether by the console, a command or the API.");
  return () => [
    heading({ title: "Audit", about: "What operators have done, the newest first." }),
    h("section", { class: "card audit" },
      h("header", { class: "row" }, searchBox("Search the log"), segments("Kind", kinds, kind, (chosen) => amend({ kind: chosen, cursor: "" }))),
      page.items.length === 0 ? none : [
        table({
          label: "entries",
          rows: page.items,
          key: (entry) => entry.id,
          columns: [
            { title: "What", kind: "main", cell: what },
            { title: "Who", kind: "text", cell: who },
            { title: "From", kind: "text", cell: from },
            !scope() && { title: "Group", kind: "text", cell: (entry) => entry.group && h("span", { class: "name" }, entry.group) },
            { title: "When", kind: "text", cell: when },
            { title: "Result", kind: "text", cell: (entry) => badge(entry.result, tones[entry.result]) },
          ],
        }),
        cursorPager(page),
      ]),
  ];
};

/** @param {Entry} entry */
function what({ action, target, details, error }) {
  return [
    h("span", { class: "name" }, action, target && [" ", h("strong", {}, target)]),
    details?.map((line) => detail(line)),
    error && detail(sentence(error)),
  ];
}

/** @param {Entry} entry */
function who({ operator, role, login, via }) {
  const nameless = via === "signal" ? "a signal" : login ? "an unknown name" : "no login";
  return [h("span", { class: operator ? "name" : "muted" }, operator || nameless), detail(role, login)];
}

/** @param {Entry} entry */
function from({ address, forwarded_for, via, node }) {
  return [h("span", { class: "name" }, address), detail(forwarded_for && `for ${forwarded_for}`), detail(via, node)];
}

/** @param {Entry} entry */
function when({ at, last_at, count: times }) {
  return [h("time", {}, moment(new Date(at))), times > 1 && detail(`${count(times)} times in ${count(Math.ceil((last_at - at + 1) / 1000))} s`)];
}
