// Controls for dialogs and toolbars.

import { h } from "../lib/dom.js";
import { groups, home, spansGroups } from "../lib/session.js";

/** @import { Props, View } from "../lib/dom.js" */

/**
 * A control under its label.
 * @param {string} label
 * @param {View} control
 * @param {string} [hint]
 * @param {string} [problem] Why what it holds was refused.
 */
export function field(label, control, hint, problem) {
  return h("label", { class: "field" }, h("span", {}, label), control, problemNote(problem), hint && h("small", { class: "muted name" }, hint));
}

/**
 * A view in which the field that has a control of this name says why it was refused. An editor marks its own fields.
 * @param {View} view
 * @param {string} name
 * @param {string} problem
 * @returns {View}
 */
export function withProblem(view, name, problem) {
  if (Array.isArray(view)) return view.map((item) => withProblem(item, name, problem));
  if (!view || typeof view !== "object" || view.props.class === "editor") return view;
  const [label, control, , hint] = view.children;
  const refused = view.props.class === "field" && control instanceof Object && "props" in control && control.props.name === name;
  return { ...view, children: refused ? [label, control, problemNote(problem), hint] : view.children.map((child) => withProblem(child, name, problem)) };
}

/** @param {string | undefined} problem */
export const problemNote = (problem) => problem && h("small", { class: "problem name" }, problem);

/**
 * The answer "confirmation", for what cannot be undone.
 * @param {string} words What has to be typed.
 */
export function confirmationField(words) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  const check = ({ currentTarget: box }) => box.setCustomValidity(box.value.trim() === words ? "" : `Type “${words}” to go on.`);
  // With other words it is another field, so that what was typed for the last cannot confirm these.
  return field(`Type “${words}” to confirm`, input({ key: words, name: "confirmation", required: true, oninput: check }));
}

/**
 * A line for names and ids, which no browser should correct.
 * @param {Props} props
 */
export const input = (props) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} [checked]
 */
export function checkbox(name, label, checked) {
  return h("label", { class: "row" }, h("input", { type: "checkbox", name, checked }), label);
}

/**
 * A choice among values.
 * @param {Props} props
 * @param {string[]} values
 * @param {string} [none] The label of a first choice, whose value is empty.
 */
export function select(props, values, none) {
  return h("select", props, none && h("option", { value: "" }, none), values.map((value) => h("option", { key: value, value }, value)));
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} label
 * @param {Record<string, string>} choices Their labels, by value.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  return h("div", { class: "segments", role: "group", "aria-label": label }, Object.entries(choices).map(([value, text]) =>
    h("button", { key: value, "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));
}

/** The answer "group", which is asked for only if there is a choice. */
export function groupField() {
  const props = { name: "group", value: home() };
  return spansGroups() ? field("Group", select(props, groups())) : h("input", { type: "hidden", ...props });
}
