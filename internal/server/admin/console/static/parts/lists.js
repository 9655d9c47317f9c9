// Fields that hold several things: rows of other fields, and sets of ticks.

import { h } from "../lib/dom.js";
import { listOf, objectOf, same, valueAt, withValue } from "../lib/patch.js";
import { edited } from "./fields.js";
import { problemNote } from "./form.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Settings, Value } from "../lib/patch.js"
 * @import { Control, Edit, Field, Options, Scope } from "./fields.js"
 */

/**
 * Opens several fields as one control.
 * @param {Field[]} fields
 * @param {Settings} opened
 * @returns {Control}
 */
export function openAll(fields, opened) {
  const all = fields.map((field) => ({ field, control: field.open(opened) }));
  return {
    view: (scope) => all.map(({ field, control }) => {
      const isSet = field.text(opened) !== "" || !same(control.apply(opened), opened);
      return (isSet || !field.when || field.when(scope.answers)) && control.view(scope);
    }),
    apply: (settings) => all.reduce((sum, { control }) => control.apply(sum), settings),
    check: () => all.forEach(({ control }) => control.check?.()),
  };
}

/**
 * Controls that are refused together.
 * @param {Scope} scope
 * @param {string} name
 * @param {{label?: string, hint?: string, look?: string}} about
 * @param {View[]} content
 */
export function fieldset({ problemAt }, name, { label, hint, look }, ...content) {
  return h("fieldset", { name, class: look, tabindex: -1 },
    label && h("legend", {}, label), hint && h("small", { class: "muted name" }, hint), content, problemNote(problemAt(name)));
}

/**
 * A list whose entries are added and removed in place.
 * @param {string} key
 * @param {string} label
 * @param {object} row
 * @param {string} row.noun
 * @param {Field[]} row.fields
 * @param {(row: Settings) => string} row.text
 * @param {Settings} [row.fresh] What a new one starts with.
 * @param {(value: Value) => Settings[]} [row.read] For a value that is no list of objects.
 * @param {(rows: Settings[]) => Value} [row.write]
 * @param {(rows: Settings[]) => void} [row.check] Throws for what would be lost before the broker could refuse it.
 * @param {Options} [options]
 * @returns {Field}
 */
export function rows(key, label, { noun, fields, text, check, fresh = {}, read = (value) => listOf(value).map(objectOf), write = (all) => all }, { hint, when } = {}) {
  /** @type {Field["open"]} */
  function open(opened) {
    const first = read(valueAt(opened, key));
    let made = 0;
    const openRow = (/** @type {Settings} */ row) => ({ id: made++, row, control: openAll(fields, row) });
    let all = first.map(openRow);
    const typed = () => all.map(({ row, control }) => control.apply(row));

    /** @type {(next: typeof all, button: Element) => void} The focus goes to what is new, or else to the list. */
    function replace(next, button) {
      const [list, grew] = [button.closest("fieldset.rows"), next.length > all.length];
      all = next;
      edited(button);
      const target = grew ? list?.querySelector(":scope > div:last-of-type :is(input, select)") : list;
      if (target instanceof HTMLElement) target.focus();
    }

    /** @type {(props: {class?: string, "aria-label"?: string}, words: string, next: () => typeof all) => View} */
    const button = (props, words, next) =>
      h("button", { type: "button", ...props, onclick: (/** @type {Edit} */ event) => replace(next(), event.currentTarget) }, words);

    return {
      view: (scope) => fieldset(scope, scope.prefix + key, { label, hint, look: "rows" },
        all.map((one, i) => {
          const name = `${scope.prefix}${key}.${i + 1}`;
          return h("div", { key: one.id },
            fieldset(scope, name, { look: "fields" }, one.control.view({ ...scope, prefix: `${name}.` })),
            button({ class: "quiet bad", "aria-label": `Remove ${noun} ${i + 1}` }, "Remove", () => all.filter((other) => other !== one)));
        }),
        button({}, `Add a ${noun}`, () => [...all, openRow(fresh)])),
      apply(settings) {
        const now = typed();
        return same(now, first) ? settings : withValue(settings, key, now.length > 0 ? write(now) : undefined);
      },
      check: () => check?.(typed()),
    };
  }
  return { keys: [key], label, when, open, text: (settings) => read(valueAt(settings, key)).map(text).join("\n") };
}

/**
 * A box for each choice.
 * @param {string[]} choices
 * @param {Set<string>} ticked It is changed in place.
 */
export function tickBoxes(choices, ticked) {
  return h("div", { class: "row ticks" }, choices.map((value) => h("label", { key: value, class: "toggle-field name" },
    h("input", { type: "checkbox", value, checked: ticked.has(value), oninput: () => ticked.delete(value) || ticked.add(value) }), value)));
}

/**
 * A list of names, picked from those that are known or already in it.
 * @param {string} key
 * @param {string} label
 * @param {string[]} known
 * @param {Options} [options]
 * @returns {Field}
 */
export function ticks(key, label, known, { hint } = {}) {
  const read = (/** @type {Settings} */ settings) => listOf(valueAt(settings, key)).map(String);
  /** @type {Field["open"]} */
  function open(opened) {
    const [first, ticked] = [[...new Set(read(opened))], new Set(read(opened))];
    return {
      view: (scope) => fieldset(scope, scope.prefix + key, { label, hint }, tickBoxes([...new Set([...known, ...first])], ticked)),
      apply: (settings) => (same([...ticked], first) ? settings : withValue(settings, key, [...ticked])),
    };
  }
  return { keys: [key], label, open, text: (settings) => read(settings).join(", ") };
}
