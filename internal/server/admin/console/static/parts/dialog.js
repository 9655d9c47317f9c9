// Dialogs that ask before something is done, and the notices that say it has been.

import { Failure } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import "../lib/pointer.js";
import { withProblem } from "./form.js";

/**
 * @import { View } from "../lib/dom.js"
 * @typedef {(name: string) => string} Answers What a field holds; empty if there is none, or it is an unticked box.
 * @typedef {string | {text: string, tone: "good" | "warn" | "bad"}} Notice What to tell the operator. A bare text is good news.
 * @typedef {(answers: Answers, form: FormData) => Promise<Notice>} Act
 *
 * @typedef {object} Question It has either `act` or `plan`.
 * @property {string} title
 * @property {View | ((answers: Answers) => View)} body A function is called again whenever a field changes.
 * @property {string} verb The label of the button that goes ahead.
 * @property {string} [dismiss] The label of the other, where "Cancel" could be mistaken.
 * @property {boolean} [destructive] Colours that button, and puts the focus on Cancel.
 * @property {Act} [act]
 * @property {(answers: Answers, unwanted: AbortSignal) => Promise<Plan>} [plan] Asks the broker what the action would touch. The button waits for that.
 * @property {string[]} [planRestsOn] The fields whose change calls for a new plan.
 * @property {Record<string, RegExp>} [refusals] By field, the broker's refusals that are about it. What a pattern captures is left out.
 * @property {string} [leadsTo] Where to go afterwards, if the present page will be gone.
 *
 * @typedef {object} Plan An action that is bound to what was counted.
 * @property {View} summary What it will do.
 * @property {string} [verb] The button's label, with the count.
 * @property {Act} [act] Left out if there is nothing to do.
 */

const noticeMillis = 6000;
const mostNotices = 3;
const typingMillis = 300;

/** A mistake in one field, to which the dialog then leads. */
export class FieldError extends Error {
  /**
   * @param {string} field Its name.
   * @param {string} message
   */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/**
 * Turns a refusal into a mistake in the field that it is about, if there is one.
 * @param {unknown} error
 * @param {Record<string, RegExp>} refusals
 */
function atItsField(error, refusals) {
  if (!(error instanceof Failure) || ![400, 409].includes(error.status)) return error;
  for (const [name, pattern] of Object.entries(refusals)) {
    const found = pattern.exec(error.message);
    if (found) return new FieldError(name, error.message.replace(found[1] ?? "", ""));
  }
  return error;
}

/**
 * Opens a dialog. If the action fails, it stays open with the reason and all that was typed.
 * @param {Question} question
 */
export function ask(question) {
  const { title, body, destructive, leadsTo, planRestsOn = [], refusals = {} } = question;
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const fields = () => new FormData(dialog.querySelector("form") ?? undefined);
  /** @type {(form: FormData) => Answers} */
  const answersOf = (form) => (name) => String(form.get(name) ?? "");
  /** @type {Plan | undefined} It is missing while the broker counts. */
  let plan = question.plan ? undefined : { summary: false, act: question.act };
  let [busy, problem, planning, timer] = [false, "", new AbortController(), 0];
  /** @type {FieldError | undefined} */
  let mistake;

  /** @param {number} waitMillis */
  function planAnew(waitMillis) {
    planning.abort();
    planning = new AbortController();
    const { signal } = planning;
    plan = undefined;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const outcome = await question.plan?.(answersOf(fields()), signal).catch(reason);
      if (signal.aborted) return;
      if (typeof outcome === "string") [plan, problem] = [{ summary: false }, outcome];
      else plan = outcome;
      draw();
    }, waitMillis);
  }

  /** @param {{target: HTMLInputElement}} event */
  function edited({ target }) {
    if (mistake?.field === target.name) [mistake, problem] = [undefined, ""];
    if (planRestsOn.includes(target.name)) {
      problem = "";
      planAnew(typingMillis);
    }
    draw();
  }

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    const [act, form] = [plan?.act, fields()];
    if (busy || !act) return;
    [busy, problem, mistake] = [true, "", undefined];
    draw();
    try {
      announce(await act(answersOf(form), form));
      const waited = dialog.open;
      dialog.close();
      if (waited && leadsTo) return location.replace(leadsTo);
    } catch (thrown) {
      const error = atItsField(thrown, refusals);
      [busy, problem, mistake] = [false, reason(error), error instanceof FieldError ? error : undefined];
      if (dialog.open && question.plan && error instanceof Failure && error.status === 409) planAnew(0); // what was counted has changed
      if (dialog.open) draw();
      else announce({ text: problem, tone: "bad" });
      if (mistake) unfold(dialog.querySelector(`[name="${CSS.escape(mistake.field)}"]`))?.focus();
    }
    refresh();
  }

  function draw() {
    const verb = busy ? "Working…" : plan ? (plan.verb ?? question.verb) : "Counting…";
    const content = typeof body === "function" ? body(answersOf(fields())) : body;
    render(dialog, h("form", { onsubmit: submit, oninput: edited },
      h("h2", { id: "question", class: "name" }, title),
      mistake ? withProblem(content, mistake.field, reason(mistake)) : content,
      question.plan && h("p", { class: plan ? "name" : "muted", role: "status" }, plan ? plan.summary : "Counting what this would touch…"),
      h("footer", { class: "row" },
        problem && h("p", { class: "callout bad name", role: "alert" }, problem),
        h("button", { type: "button", autofocus: destructive, onclick: () => dialog.close() }, busy ? "Close" : (question.dismiss ?? "Cancel")),
        h("button", { class: `solid ${destructive ? "bad" : "accent"}`, "aria-disabled": busy || !plan?.act }, verb))));
  }

  draw();
  if (typeof body === "function") draw(); // now with what its fields begin with
  if (question.plan) planAnew(0);
  dialog.setAttribute("aria-labelledby", "question");
  dialog.addEventListener("invalid", (event) => unfold(event.target), true);
  dialog.onclose = () => {
    planning.abort();
    dialog.remove();
  };
  dialog.showModal();
}

/**
 * Opens whatever a field is folded away in, and returns the field.
 * @param {EventTarget | null} field
 */
function unfold(field) {
  if (!(field instanceof HTMLElement)) return undefined;
  for (let fold = field.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
  return field;
}

/**
 * Does something harmless at once, and says how it went.
 * @param {() => Promise<Notice>} act
 */
export function attempt(act) {
  act().then(announce, (error) => announce({ text: reason(error), tone: "bad" })).then(refresh);
}

/**
 * Why something failed, as a sentence.
 * @param {unknown} error
 */
export const reason = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {Notice} what */
function announce(what) {
  const { text, tone } = typeof what === "string" ? { text: what, tone: "good" } : what;
  const notices = document.getElementById("notices") ?? document.body;
  const notice = notices.appendChild(document.createElement("p"));
  notice.className = `name ${tone}`;
  render(notice, text);
  if (notice.previousSibling?.isEqualNode(notice)) notice.previousSibling.remove(); // as after a double click
  if (notices.childElementCount > mostNotices) notices.firstElementChild?.remove();
  setTimeout(() => notice.remove(), noticeMillis);
}
