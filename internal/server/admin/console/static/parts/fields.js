// The kinds of setting that an editor has fields for. The broker reads what is typed as it reads its file, and checks it.

import { withheld } from "../lib/directory.js";
import { h } from "../lib/dom.js";
import { listOf, valueAt, withValue } from "../lib/patch.js";
import { field, input, problemNote, select } from "./form.js";

/**
 * @import { Props, View } from "../lib/dom.js"
 * @import { Settings, Value } from "../lib/patch.js"
 * @import { Answers } from "./dialog.js"
 *
 * @typedef {object} Field
 * @property {string[]} keys The paths of what it sets.
 * @property {string} label
 * @property {(settings: Settings) => string} text Its value for people; empty if it is not set.
 * @property {(settings: Settings) => Control} open
 * @property {(answers: Answers) => boolean} [when] Where it is of no use, it is shown only while it is set.
 *
 * @typedef {object} Control A field in an open editor. It holds what has been typed.
 * @property {(scope: Scope) => View} view
 * @property {(settings: Settings) => Settings} apply Sets its keys, unless it is as it was opened.
 * @property {() => void} [check] Throws if it cannot be saved.
 *
 * @typedef {object} Scope
 * @property {string} prefix What stands before a key in a control's name, which is the broker's path for it.
 * @property {Answers} answers
 * @property {(name: string) => string | undefined} problemAt
 *
 * @typedef {{hint?: string, usual?: string, required?: boolean, when?: Field["when"]}} Options `usual` is what holds while it is empty.
 * @typedef {{currentTarget: HTMLInputElement}} Edit
 */

/**
 * Has the dialog drawn again, after a button has changed what a control holds.
 * @param {Element} button
 */
export const edited = (button) => button.dispatchEvent(new Event("input", { bubbles: true }));

/**
 * A field whose control holds one text.
 * @param {string} key
 * @param {string} label
 * @param {Options} options
 * @param {{read: (value: Value) => string, write?: (typed: string) => Value, show?: (value: Value) => string, control?: (props: Props) => View}} kind
 * @returns {Field}
 */
function typed(key, label, { hint, usual, required, when }, { read, write = (text) => text, show = read, control = input }) {
  /** @type {Field["open"]} */
  function open(opened) {
    const first = read(valueAt(opened, key));
    let value = first;
    const oninput = (/** @type {Edit} */ event) => (value = event.currentTarget.value);
    return {
      view({ prefix, problemAt }) {
        const [name, problem] = [prefix + key, problemAt(prefix + key)];
        return field(label, control({ name, value, oninput, required, placeholder: usual, "aria-invalid": Boolean(problem) }), hint, problem);
      },
      apply: (settings) => (value === first ? settings : withValue(settings, key, value === "" ? undefined : write(value))),
    };
  }
  return { keys: [key], label, when, open, text: (settings) => show(valueAt(settings, key)) };
}

/** @type {(value: Value) => string} */
const plain = (value) => String(value || "");

/** @type {(value: Value) => string} In the largest unit that divides it, so that it reads back the same. */
function exactSize(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let [n, unit] = [Number(value ?? 0), 0];
  for (; n > 0 && n % 1024 === 0 && unit < units.length - 1; unit++) n /= 1024;
  return n > 0 ? `${n} ${units[unit]}` : "";
}

/** @type {(value: Value) => string} "168h0m0s" becomes "7d". */
function exactTime(value) {
  const [whole, hours = 0, minutes, seconds] = /^(?:(\d+)h)?(\d+)m([\d.]+)s$/.exec(plain(value)) ?? [];
  const terms = [`${Math.floor(Number(hours) / 24)}d`, `${Number(hours) % 24}h`, `${minutes}m`, `${seconds}s`];
  return whole ? terms.filter((term) => parseFloat(term) > 0).join(" ") : plain(value);
}

/** @type {(props: Props) => View} */
const area = (props) => h("textarea", { rows: 3, spellcheck: "false", ...props });

/** @typedef {(key: string, label: string, options?: Options) => Field} Kind */

/** @type {Kind} A name or a number. */
export const text = (key, label, options = {}) => typed(key, label, options, { read: plain });

/** @type {Kind} */
export const size = (key, label, options = {}) => typed(key, label, options, { read: exactSize });

/** @type {Kind} */
export const time = (key, label, options = {}) => typed(key, label, options, { read: exactTime });

/** @type {Kind} Text that is too long to show outside its editor. */
export const longText = (key, label, options = {}) => typed(key, label, options, { read: plain, show: (value) => (value ? "set" : ""), control: area });

/** @type {Kind} A list of texts, one a line. */
export const lines = (key, label, options = {}) => typed(key, label, options, {
  read: (value) => listOf(value).join("\n"),
  write: (all) => all.split("\n").map((line) => line.trim()).filter(Boolean),
  show: (value) => listOf(value).join(", "),
  control: area,
});

/** @type {(key: string, label: string, choices: string[], options?: Options) => Field} */
export const choice = (key, label, choices, options = {}) => typed(key, label, options, {
  read: (value) => String(value ?? ""),
  control: ({ placeholder, ...props }) => select(props, choices, placeholder ? `Default: ${placeholder}` : "None"),
});

/** @type {(key: string, label: string, options?: Options & {usuallyOn?: boolean}) => Field} */
export function toggle(key, label, { hint, when, usuallyOn = false } = {}) {
  const isOn = (/** @type {Settings} */ settings) => Boolean(valueAt(settings, key) ?? usuallyOn);
  /** @type {Field["open"]} */
  function open(opened) {
    let checked = isOn(opened);
    const oninput = (/** @type {Edit} */ event) => (checked = event.currentTarget.checked);
    return {
      view: ({ prefix, problemAt }) => h("label", { class: "toggle-field" },
        h("input", { type: "checkbox", name: prefix + key, checked, oninput, "aria-invalid": Boolean(problemAt(prefix + key)) }),
        h("span", { class: "field" }, label, problemNote(problemAt(prefix + key)), hint && h("small", { class: "muted" }, hint))),
      apply: (settings) => (checked === isOn(opened) ? settings : withValue(settings, key, checked === usuallyOn ? undefined : checked)),
    };
  }
  return { keys: [key], label, when, open, text: (settings) => (isOn(settings) === usuallyOn ? "" : usuallyOn ? "no" : "yes") };
}

/** @type {Kind} One that is stored is never shown, and stays until it is replaced or removed. */
export function secret(key, label, { hint, required, when } = {}) {
  /** @type {Field["open"]} */
  function open(opened) {
    const stored = valueAt(opened, key) === withheld;
    let [value, kept] = ["", stored];
    const oninput = (/** @type {Edit} */ event) => (value = event.currentTarget.value);
    /** @param {{currentTarget: Element}} event */
    function flip(event) {
      [value, kept] = ["", !kept];
      edited(event.currentTarget);
    }
    return {
      view({ prefix, problemAt }) {
        const [name, problem] = [prefix + key, problemAt(prefix + key)];
        const placeholder = kept ? "Unchanged" : stored ? "To be removed" : undefined;
        // It is no password field, which a browser would take for the operator's own login, to fill in or to replace.
        const box = input({ class: "masked", name, value, oninput, placeholder, required: required && !kept, "aria-invalid": Boolean(problem) });
        const button = stored && !required && h("button", { type: "button", class: "quiet", onclick: flip }, kept ? "Remove" : "Keep");
        return field(label, h("span", { class: "joined" }, box, button), hint, problem);
      },
      apply: (settings) => (value === "" && kept === stored ? settings : withValue(settings, key, value || undefined)),
    };
  }
  return { keys: [key], label, when, open, text: (settings) => (valueAt(settings, key) ? "set" : "") };
}

/** @type {Record<string, [label: string, example?: string]>} */
const patternKinds = {
  queue: ["Queues", "orders.>"],
  topic: ["Topics", "prices.*"],
  mqtt: ["MQTT topics", "devices/#"],
  subscriber: ["Subscribers", "CLIENT or CLIENT:NAME"],
  temporary: ["Temporary destinations"],
};

/**
 * A pattern, under the one of several keys that says what it is for.
 * @param {string} label
 * @param {string[]} keys
 * @returns {Field}
 */
export function pattern(label, keys) {
  /** @param {Settings} settings */
  function read(settings) {
    const kind = keys.find((key) => settings[key]) ?? keys[0] ?? "";
    return { kind, value: kind === "temporary" ? "" : plain(settings[kind]) };
  }
  /** @type {Field["open"]} */
  function open(opened) {
    const first = read(opened);
    let { kind, value } = first;
    return {
      view({ prefix, problemAt }) {
        const [name, problem, example] = [prefix + kind, problemAt(prefix + kind), patternKinds[kind]?.[1]];
        const kinds = h("select", { name: `${prefix}kind`, value: kind, oninput: (/** @type {Edit} */ event) => (kind = event.currentTarget.value) },
          keys.map((key) => h("option", { value: key }, patternKinds[key]?.[0])));
        const oninput = (/** @type {Edit} */ event) => (value = event.currentTarget.value);
        return [
          field(label, kinds),
          example && field("Pattern", input({ name, value, oninput, required: true, placeholder: example, "aria-invalid": Boolean(problem) }), undefined, problem),
        ];
      },
      apply: (settings) => (kind === first.kind && value === first.value ? settings
        : { ...settings, ...Object.fromEntries(keys.map((key) => [key, undefined])), [kind]: kind === "temporary" || value }),
    };
  }
  /** @type {Field["text"]} */
  function describe(settings) {
    const { kind, value } = read(settings);
    return kind === "temporary" ? "temporary destinations" : value && (kind === "subscriber" ? `subscriber ${value}` : `${kind}://${value}`);
  }
  return { keys, label, open, text: describe };
}
