// One stored message: its body, headers and properties.

import { clearRetained } from "../actions/destinations.js";
import { deleteMessages, exactly, moveMessages, retryMessages } from "../actions/messages.js";
import { cancelScheduled } from "../actions/scheduled.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, instant, sentence } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import * as messages from "../lib/messages.js";
import { bothSpellings, listOf, nameOf, swapMQTT } from "../lib/names.js";
import { href, param } from "../lib/route.js";
import { home } from "../lib/session.js";
import { action, badge, card, empty, facts, heading } from "../parts/blocks.js";
import { forms } from "../parts/body.js";
import { actionUnless } from "../parts/buttons.js";
import { segments } from "../parts/form.js";
import { clientLink, link, listLink, placeLink, traceLink } from "../parts/links.js";
import { repeats, span } from "../parts/scheduled.js";
import { table } from "../parts/table.js";

/**
 * @import * as api from "../lib/api.js"
 * @import { Message } from "../lib/types.js"
 * @import { Form } from "../parts/body.js"
 */

/** A larger message's body is read once. Each refresh then only asks whether it is still there. */
const refreshedBytes = 64 * 1024;

const causeProperty = "dlqDeliveryFailureCause";

/** @type {import("../lib/live.js").Page} */
export function messagePage() {
  const scheduled = param("scheduled") !== "";
  const path = scheduled ? "scheduled/message" : "message";
  /** @type {{whole: Message, all: [Form, ...Form[]]} | undefined} */
  let read;
  let [chosen, id, position, left] = ["", param("id"), param("position"), ""];

  /** @param {string} name */
  function choose(name) {
    chosen = name;
    redraw();
  }

  /** @param {api.Place} place */
  async function load(place) {
    if (read && read.whole.body_bytes > refreshedBytes) {
      const outline = await messages.one(path, { ...place, position, id, preview: "0" });
      if (outline.id === read.whole.id) return { message: outline, all: read.all };
    }
    const whole = await messages.one(path, { ...place, position, id });
    read = { whole, all: forms(whole) };
    return { message: whole, all: read.all };
  }

  return async () => {
    const place = { group: home(), address: param("address") };
    const found = left || await messages.unlessGone(load(place));
    if (typeof found === "string") {
      [read, left] = [undefined, scheduled ? found : ""]; // to look for one that repeated may take a long search
      return () => gone(place, id, found);
    }
    const { message, all } = found;
    if (position) [id, position] = [message.id, message.position]; // the page stays with this message; a topic's follows what is retained
    return () => [
      top(place, message),
      message.failure && failure(message),
      bodyCard(message, messages.bodyURL(path, { ...place, position, id: message.id }), all, all.find((form) => form.name === chosen) ?? all[0], choose),
      h("div", { class: "halves" }, headers(place.group, message), properties(message)),
    ];
  };
}

/**
 * The list that led here, with its filter and its page.
 * @param {api.Place} place
 */
function listAbove({ group, address }) {
  const kept = { selector: param("selector"), search: param("search"), limit: param("limit"), cursor: param("cursor") };
  if (param("scheduled")) return { label: "Scheduled", to: href("scheduled", { in: param("list_in"), address: param("list_address"), ...kept }) };
  if (listOf(address) === "topics") return { label: "Retained", to: href("retained", { in: param("list_in"), ...kept }) };
  return { label: nameOf(address), to: href("browse", { in: group, address, ...kept }), under: listLink(listOf(address)) };
}

/** @param {api.Place} place */
function parents(place) {
  const { label, to, under } = listAbove(place);
  return [under, h("a", { class: "name", href: to }, label)];
}

/**
 * @param {api.Place} place
 * @param {string} id
 * @param {string} why
 */
function gone(place, id, why) {
  return [
    heading({ title: id || swapMQTT(nameOf(place.address)), parents: parents(place) }),
    h("section", { class: "card", role: "alert" },
      empty("trace", "The message is not here", sentence(why), traceLink(place.group, id ? { id } : { destination: place.address }))),
  ];
}

/**
 * @param {api.Place} place
 * @param {Message} message
 */
function top(place, message) {
  const [name, leadsTo] = [nameOf(place.address), listAbove(place).to];
  const trace = traceLink(place.group, { id: message.id });
  if (message.schedule) {
    const cancel = action("Cancel it", () => cancelScheduled({ messages: [message], leadsTo }), "bad");
    return heading({ title: message.id, parents: parents(place), badges: badge("scheduled", "accent"), actions: [trace, cancel] });
  }
  if (listOf(place.address) === "topics") {
    const clear = action("Clear", () => clearRetained({ group: place.group, name }, leadsTo), "bad");
    return heading({ title: swapMQTT(name), parents: parents(place), actions: [trace, clear] });
  }
  const pick = { place, choice: exactly([message]), leadsTo };
  const held = message.delivered_to && `${message.delivered_to} has it, until it acknowledges it or disconnects`;
  return heading({
    title: message.id,
    parents: parents(place),
    badges: held && badge("in flight", "accent"),
    actions: [
      message.failure && message.origin && actionUnless(held, "Retry", () => retryMessages(pick), "solid accent"),
      trace,
      actionUnless(held, "Move", () => moveMessages(pick)),
      actionUnless(held, "Delete", () => deleteMessages(pick), "bad"),
    ],
  });
}

/** @param {Message} message */
function failure({ failure: whole, failure_summary: summary }) {
  return h("div", { class: "callout bad name" },
    h("p", {}, h("strong", {}, "Dead letter. "), /^\S*\./.test(summary) ? summary : sentence(summary)), // a class's name keeps its case
    whole !== summary && h("details", {}, h("summary", {}, "The whole cause"), h("code", {}, whole)));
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
  const { schedule } = message;
  return card("Headers", false, facts([
    ["Message id", message.id],
    ["Destination", place(message.destination)],
    ["First sent to", place(message.origin)],
    ["Correlation id", message.correlation_id && link("trace", { in: group, correlation_id: message.correlation_id }, message.correlation_id)],
    ["Reply to", place(message.reply_to)],
    ["Timestamp", time(message.timestamp)],
    ["Arrived", !schedule && time(message.arrived)],
    ["Due", schedule && time(schedule.due)],
    ["Repeats", schedule && repeats(schedule)],
    ["Sent so far", schedule && schedule.times_sent > 0 && counted(schedule.times_sent, "time")],
    ["Expires", message.expires === 0 ? "never" : schedule ? `${span(message.expires - message.timestamp)} after it is sent` : time(message.expires)],
    ["Persistence", message.persistent ? "persistent" : "non-persistent"],
    ["Priority", count(message.priority)],
    ["MQTT QoS", count(message.qos)],
    // A dead letter's count starts again, and says nothing of the deliveries that failed.
    [message.failure ? "Redelivered from here" : "Redelivered", message.deliveries > 0 ? `yes, ${count(message.deliveries)}×` : !message.failure && !schedule && "no"],
    ["In flight to", clientLink(group, message.delivered_to)],
    ["Type", message.type],
    ["Content type", message.content_type],
    ["User", message.user_id],
    ["Message group", message.group_id],
  ]));
}

/** @param {Message} message */
function properties(message) {
  const rows = (message.properties ?? []).map((p) => (p.name === causeProperty && p.value === message.failure ? { ...p, value: "(the cause, above)" } : p));
  return card("Properties", false, rows.length === 0 ? h("p", { class: "padded muted" }, "This message has no properties.") : table({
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
