// Tables. On a phone each row becomes a small card, and the headings a row of sort buttons.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/**
 * @import { View } from "../lib/dom.js"
 * @typedef {{by: string, change: (by: string) => void}} Sorting `by` is a field, with "-" in front for the largest first.
 */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => View} cell
 * @property {"main" | "text" | "wide" | "number" | "pick" | "actions"} kind Decides its width and alignment.
 * @property {string} [sort] The API's name for its field.
 * @property {View} [head] What stands in place of its title.
 */

/**
 * @template Row
 * @param {object} parts
 * @param {string} parts.label
 * @param {(Column<Row> | false)[]} parts.columns
 * @param {Row[]} parts.rows
 * @param {(row: Row, index: number) => string | number} parts.key Tells a row from the others, across refreshes.
 * @param {Sorting} [parts.sorting]
 */
export function table({ label, columns, rows, key, sorting }) {
  const shown = columns.filter((column) => column !== false);
  return h("div", { class: "table" }, h("table", { "aria-label": label },
    h("thead", {}, h("tr", {}, shown.map((column) => header(column, sorting)))),
    h("tbody", {}, rows.map((row, index) => h("tr", { key: key(row, index) }, shown.map(({ title, kind, cell }) =>
      h("td", { key: title, class: kind, "data-title": title }, cell(row))))))));
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Sorting} [sorting]
 */
function header({ title, kind, sort, head }, sorting) {
  const props = { key: title, class: kind, scope: "col" };
  if (!sort || !sorting) return h("th", props, head ?? h("span", { class: kind === "actions" && "unseen" }, title));
  const [first, second] = kind === "number" ? [`-${sort}`, sort] : [sort, `-${sort}`];
  const order = sorting.by === sort ? "ascending" : sorting.by === `-${sort}` ? "descending" : undefined;
  return h("th", { ...props, "aria-sort": order },
    h("button", { class: "quiet", onclick: () => sorting.change(sorting.by === first ? second : first) },
      title, order && icon(order === "ascending" ? "up" : "down")));
}
