// Having the broker read its configuration again, and what came of that.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { operator } from "../lib/session.js";
import { badge, card } from "../parts/blocks.js";
import { ask } from "../parts/dialog.js";

/**
 * @typedef {{node: string, error: string, need_restart: string[]}} NodeReload
 * @typedef {{complete: boolean, nodes: NodeReload[]}} Reload
 */

/** The action and its outcome, for one visit of a page. The outcome stays in view, since it may list keys or quote a mistake. */
export function reloader() {
  /** @type {Reload | undefined} */
  let outcome;

  /** @type {import("../parts/dialog.js").Act} */
  async function act() {
    const { complete, nodes } = (outcome = /** @type {Reload} */ (await call("POST", "reload", {})));
    if (!complete) return { text: operator.node ? "Not every node has reloaded." : "The broker has not reloaded.", tone: "bad" };
    return nodes.some((node) => node.need_restart.length > 0) ? { text: "Reloaded, but some keys need a restart.", tone: "warn" } : "Reloaded.";
  }

  function dismiss() {
    outcome = undefined;
    redraw();
  }

  return {
    start: () => ask({
      title: "Reload the configuration?",
      body: h("p", {}, operator.node ? "Every node reads its own file again, and one whose file has a mistake changes nothing. " : "The broker reads its file again, and changes nothing if that has a mistake. ",
        "Clients stay connected unless the file revokes their login."),
      verb: "Reload",
      act,
    }),
    view: () => outcome && card("Reload", h("button", { class: "quiet", onclick: dismiss }, "Dismiss"), h("ul", { class: "padded" }, outcome.nodes.map(nodeLine))),
  };
}

/** @param {NodeReload} outcome */
function nodeLine({ node, error, need_restart: keys }) {
  return h("li", { class: "name" },
    node && h("strong", {}, `${node} `),
    error ? [badge("not reloaded", "bad"), ` ${error}`] : badge("reloaded", keys.length > 0 ? "warn" : "good"),
    keys.length > 0 && ` ${sentence(`these take effect only at a restart: ${keys.join(", ")}`)}`);
}
