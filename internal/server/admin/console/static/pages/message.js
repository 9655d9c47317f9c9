// One stored message: its body, headers and properties.

import { clearRetained } from "../actions/destinations.js";
import { deleteMessages, exactly, moveMessages, retryMessages } from "../actions/messages.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, instant, sentence } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { bothSpellings, listOf, nameOf, swapMQTT } from "../lib/names.js";
import { href, param } from "../lib/route.js";
import { home } from "../lib/session.js";
import { action, card, facts, heading } from "../parts/blocks.js";
import { forms } from "../parts/body.js";
import { segments } from "../parts/form.js";
import { clientLink, link, listLink, placeHref, placeLink, traceLink } from "../parts/links.js";
import { table } from "../parts/table.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Message } from "../lib/types.js"
 * @import { Form } from "../parts/body.js"
 */

/** A larger message is read once, rather than at each refresh. */
const refreshedBytes = 64 * 1024;

/** @type {import("../lib/live.js").Page} */
export function messagePage() {
  /** @type {(() => View) | undefined} */
  let settled;
  let chosen = "";
  let id = param("id");

  /** @param {string} name */
  function choose(name) {
    chosen = name;
    redraw();
  }

  return async () => {
    if (settled) return settled;
    const place = { group: home(), address: param("address") };
    const where = { ...place, position: param("position") };
    const message = await api.message({ ...where, id });
    if (where.position) id = message.id; // the page stays with this message; a topic's follows what is retained
    const all = forms(message);
    const view = () => [
      top(place, message),
      message.failure && h("p", { class: "callout bad name" }, h("strong", {}, "Dead letter. "), sentence(message.failure)),
      bodyCard(message, api.bodyURL({ ...where, id }), all, all.find((form) => form.name === chosen) ?? all[0], choose),
      h("div", { class: "halves" }, headers(place.group, message), properties(message)),
    ];
    if (message.body_bytes > refreshedBytes) settled = view;
    return view;
  };
}

/**
 * @param {api.Place} place
 * @param {Message} message
 */
function top(place, message) {
  const [list, name] = [listOf(place.address), nameOf(place.address)];
  const trace = traceLink(place.group, { id: message.id });
  if (list === "topics") {
    const clear = () => clearRetained({ group: place.group, name }, href("retained", { in: place.group }));
    const parents = [link("retained", { in: place.group }, "Retained")];
    return heading({ title: swapMQTT(name), parents, actions: [trace, action("Clear", clear, "bad")] });
  }
  const pick = { place, choice: exactly([message]), leadsTo: placeHref(place) };
  return heading({
    title: message.id,
    parents: [listLink(list), placeLink(place)],
    actions: [
      message.failure && action("Retry", () => retryMessages(pick), "solid accent"),
      trace,
      action("Move", () => moveMessages(pick)),
      action("Delete", () => deleteMessages(pick), "bad"),
    ],
  });
}

/**
 * @param {Message} message
 * @param {string} download
 * @param {Form[]} all
 * @param {Form} shown
 * @param {(name: string) => void} choose
 */
function bodyCard(message, download, all, shown, choose) {
  if (message.body_bytes === 0) return card("Body", false, h("p", { class: "padded muted" }, "This message has no body."));
  return card("Body",
    h("div", { class: "row" },
      h("span", { class: "muted" }, `${message.body_kind}, ${bytes(message.body_bytes)}`),
      segments("Show as", Object.fromEntries(all.map(({ name }) => [name, name])), shown.name, choose),
      h("a", { class: "button", href: download, download: "" }, "Download")),
    h("pre", { class: `body ${shown.name.toLowerCase()}`, tabindex: 0 }, shown.text),
    shown.cut && h("footer", { class: "pager muted" }, "This is only the start. Download the body to see it all."));
}

/**
 * @param {string} group
 * @param {Message} message
 */
function headers(group, message) {
  /** @param {number} at */
  const time = (at) => at > 0 && instant(new Date(at));
  /** @param {string} address */
  const place = (address) => address && placeLink({ group, address }, bothSpellings(address));
  return card("Headers", false, facts([
    ["Message id", message.id],
    ["Destination", place(message.destination)],
    ["First sent to", place(message.origin)],
    ["Correlation id", message.correlation_id && link("trace", { in: group, correlation_id: message.correlation_id }, message.correlation_id)],
    ["Reply to", place(message.reply_to)],
    ["Timestamp", time(message.timestamp)],
    ["Arrived", time(message.arrived)],
    ["Expires", time(message.expires) || "never"],
    ["Persistence", message.persistent ? "persistent" : "non-persistent"],
    ["Priority", count(message.priority)],
    ["MQTT QoS", count(message.qos)],
    ["Redelivered", message.deliveries > 0 ? `yes, ${count(message.deliveries)}×` : "no"],
    ["In flight to", clientLink(group, message.delivered_to)],
    ["Type", message.type],
    ["Content type", message.content_type],
    ["User", message.user_id],
    ["Message group", message.group_id],
  ]));
}

/** @param {Message} message */
function properties({ properties: rows }) {
  return card("Properties", false, !rows?.length ? h("p", { class: "padded muted" }, "This message has no properties.") : table({
    label: "properties",
    rows,
    key: (_, index) => index,
    columns: [
      { title: "Name", kind: "main", cell: (property) => h("span", { class: "name" }, property.name) },
      { title: "Value", kind: "wide", cell: (property) => h("code", { class: "name" }, property.value) },
      { title: "Type", kind: "text", cell: (property) => property.type },
    ],
  }));
}
