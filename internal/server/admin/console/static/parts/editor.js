// The dialog that changes settings. It sends only what was edited, laid over what the broker has at that moment.

import { Failure } from "../lib/api.js";
import { withheld } from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { same, valueAt } from "../lib/patch.js";
import { ask, FieldError } from "./dialog.js";
import { openAll } from "./lists.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Settings } from "../lib/patch.js"
 * @import { Answers } from "./dialog.js"
 * @import { Field } from "./fields.js"
 *
 * @typedef {{fold?: string, fields: Field[]}[]} Layout A part with a `fold` is under that title, and closed while nothing in it is set.
 *
 * @typedef {object} Snapshot Some settings as the broker has them.
 * @property {Settings} settings
 * @property {(next: Settings | undefined) => Promise<unknown>} write Stores others in their place, or none. It fails with 412 if they have changed.
 * @property {(path: string[]) => string[] | undefined} [locate] Turns the path of a mistake into one within the settings, if it is there.
 *
 * @typedef {() => Promise<Snapshot>} Source
 */

const mostTries = 4;

/** @type {(layout: Layout) => Field[]} */
export const fieldsOf = (layout) => layout.flatMap((part) => part.fields);

/**
 * Reads, changes and writes, and starts again if another change comes in between.
 * @param {Source} source
 * @param {(settings: Settings) => Settings | undefined} change
 */
export async function commit(source, change) {
  for (let tries = 1; ; tries++) {
    const { settings, write, locate = (path) => path } = await source();
    try {
      return await write(change(settings));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.status === 412 && tries < mostTries) continue;
      const path = error.mistake && locate(error.mistake.path);
      throw error.mistake && path ? atControl(path, error.mistake.problem) : error;
    }
  }
}

/** @type {(a: Settings, b: Settings) => boolean} A version that differs while nothing that is shown does means another secret. */
const secretsDiffer = (a, b) => a.version !== b.version && same({ ...a, version: undefined }, { ...b, version: undefined });

/**
 * An error at the control that is nearest to a path.
 * @param {string[]} path
 * @param {string} problem
 */
function atControl(path, problem) {
  const names = [...document.querySelectorAll(".editor [name]")].map((control) => control.getAttribute("name") ?? "");
  for (let steps = path.length; steps > 0; steps--) {
    const [name, rest] = [path.slice(0, steps).join("."), path.slice(steps).join(".")];
    if (names.includes(name)) return new FieldError(name, rest ? `entry ${rest}: ${problem}` : problem);
  }
  return new Error(path.length > 0 ? `${path.join(".")}: ${problem}` : problem);
}

/**
 * @param {object} parts
 * @param {string} parts.title
 * @param {View} [parts.about]
 * @param {Layout} parts.layout
 * @param {Settings} parts.opened What the fields start with.
 * @param {Source} parts.source
 * @param {string} [parts.verb]
 * @param {string} parts.done What to tell the operator.
 */
export function edit({ title, about, layout, opened, source, verb = "Save", done }) {
  const parts = layout.map(({ fold, fields }) => ({ fold, control: openAll(fields, opened), open: fields.some((field) => field.text(opened)) }));
  const typedOver = (/** @type {Settings} */ settings) => parts.reduce((sum, { control }) => control.apply(sum), settings);
  /** What the operator has seen of each field's stored value. */
  const seen = new Map(fieldsOf(layout).map((field) => [field, opened]));
  /** @type {FieldError | undefined} */
  let mistake;

  /** @param {Settings} stored */
  function merge(stored) {
    parts.forEach(({ control }) => control.check?.());
    const mine = typedOver(opened);
    for (const [field, known] of seen) {
      const differ = (/** @type {Settings} */ a, /** @type {Settings} */ b) => field.keys.some((key) => !same(valueAt(a, key), valueAt(b, key)));
      const hidden = field.keys.some((key) => valueAt(stored, key) === withheld) && secretsDiffer(known, stored);
      if (differ(opened, mine) && (hidden || differ(known, stored)) && differ(mine, stored)) {
        seen.set(field, stored);
        const theirs = hidden ? "set a new secret" : field.text(stored) ? `changed this to “${field.text(stored)}”` : "cleared this";
        throw atControl([field.keys.find((key) => valueAt(mine, key)) ?? field.keys[0] ?? ""], `another operator has ${theirs} meanwhile. Save again to replace that`);
      }
    }
    return typedOver(stored);
  }

  /** @param {Answers} answers */
  function body(answers) {
    const scope = { prefix: "", answers, problemAt: (/** @type {string} */ name) => (mistake?.field === name ? sentence(mistake.message) : undefined) };
    /** @param {{target: Element}} event */
    function forgetMistake({ target }) {
      const name = CSS.escape(mistake?.field ?? "");
      if (target.matches("button") || target.closest(`[name="${name}"]`)) mistake = undefined; // a button may renumber the rows
    }
    return h("div", { class: "editor", oninput: forgetMistake },
      about && h("p", { class: "muted name" }, about),
      parts.map(({ fold, control, open }) => {
        const fields = h("div", { class: "fields" }, control.view(scope));
        return fold ? h("details", { open }, h("summary", {}, fold), fields) : fields;
      }));
  }

  async function act() {
    mistake = undefined;
    await commit(source, merge).catch((error) => {
      if (error instanceof FieldError) mistake = error;
      throw error;
    });
    return done;
  }

  ask({ title, body, verb, act });
}
