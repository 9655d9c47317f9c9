// Buttons for actions that cannot always work.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { operator } from "../lib/session.js";
import { action } from "./blocks.js";

/**
 * An action, unless there is a reason against it. Then its button is disabled and keeps its place, so that no other slides there.
 * @param {string | false} reason
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [look]
 */
export function actionUnless(reason, label, onclick, look) {
  if (!reason) return action(label, onclick, look);
  return operator.may_change && h("button", { class: look, disabled: true, "aria-disabled": true, title: sentence(reason) }, label);
}
