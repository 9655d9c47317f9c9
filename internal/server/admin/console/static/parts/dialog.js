// Dialogs that ask before something is done, and the notices that say it has been.

import { h, render } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { refresh } from "../lib/live.js";

/**
 * @import { View } from "../lib/dom.js"
 * @typedef {(name: string) => string} Answers What a field holds; empty if there is none, or it is an unticked box.
 * @typedef {object} Question
 * @property {string} title
 * @property {View} body
 * @property {string} verb The label of the button that goes ahead.
 * @property {boolean} [destructive] Colours that button, and puts the focus on Cancel.
 * @property {(answers: Answers) => Promise<string>} act Returns what to tell the operator.
 * @property {string} [leadsTo] Where to go afterwards, if the present page will be gone.
 */

const noticeMillis = 6000;
const mostNotices = 3;

/**
 * Opens a dialog. If the action fails, it stays open with the reason and all that was typed.
 * @param {Question} question
 */
export function ask({ title, body, verb, destructive, act, leadsTo }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  let busy = false;

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const form = new FormData(event.currentTarget);
    busy = true;
    draw("");
    try {
      announce(await act((name) => String(form.get(name) ?? "")));
      const waited = dialog.open;
      dialog.close();
      if (waited && leadsTo) return location.replace(leadsTo);
    } catch (error) {
      busy = false;
      if (dialog.open) draw(reason(error));
      else announce(reason(error), "bad");
    }
    refresh();
  }

  /** @param {string} problem */
  function draw(problem) {
    render(dialog, h("form", { onsubmit: submit },
      h("h2", { id: "question", class: "name" }, title),
      body,
      h("footer", { class: "row" },
        problem && h("p", { class: "callout bad name", role: "alert" }, problem),
        h("button", { type: "button", autofocus: destructive, onclick: () => dialog.close() }, busy ? "Close" : "Cancel"),
        h("button", { class: `solid ${destructive ? "bad" : "accent"}`, "aria-disabled": busy }, busy ? "Working…" : verb))));
  }

  draw("");
  dialog.setAttribute("aria-labelledby", "question");
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
}

/**
 * Does something harmless at once, and says how it went.
 * @param {() => Promise<string>} act
 */
export function attempt(act) {
  act().then(announce, (error) => announce(reason(error), "bad")).then(refresh);
}

/**
 * Why something failed, as a sentence.
 * @param {unknown} error
 */
export const reason = (error) => sentence(error instanceof Error ? error.message : String(error));

/**
 * @param {string} text
 * @param {"good" | "bad"} [tone]
 */
function announce(text, tone = "good") {
  const notices = document.getElementById("notices") ?? document.body;
  const notice = notices.appendChild(document.createElement("p"));
  notice.className = `name ${tone}`;
  render(notice, text);
  if (notices.childElementCount > mostNotices) notices.firstElementChild?.remove();
  setTimeout(() => notice.remove(), noticeMillis);
}
