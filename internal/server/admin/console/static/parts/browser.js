// The messages of a queue or a durable subscriber, a page at a time, to be picked and acted on.

import { deleteMessages, exactly, moveMessages, retryMessages } from "../actions/messages.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { countSome } from "../lib/messages.js";
import { nameOf, swapMQTT } from "../lib/names.js";
import { param } from "../lib/route.js";
import { operator } from "../lib/session.js";
import { action, ago, badge, detail, empty, figure } from "./blocks.js";
import { preview } from "./body.js";
import { atLeast, hint, listedMessage, searching, selectorForm, unlisted } from "./messagelist.js";
import { cursorPager, limit, searchOn } from "./paging.js";
import { table } from "./table.js";
import { Ticks } from "./ticks.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Count } from "../lib/messages.js"
 * @import { Backlog, Message, Messages } from "../lib/types.js"
 */

const previewBytes = 160;

/**
 * Returns a loader of messages, which remembers those that are ticked.
 * @returns {(place: api.Place) => Promise<(backlog: Backlog) => View>}
 */
export function messageBrowser() {
  const ticks = new Ticks(({ position, id }) => `${position} ${id}`);

  return async (place) => {
    const [asked, selector] = [location.hash, param("selector")];
    /** @type {(actions: View, ...content: View[]) => View} */
    const box = (actions, ...content) => h("section", { class: "card", "aria-label": "Messages" },
      h("header", { class: "row" }, selectorForm(), h("div", { class: "row" }, actions)), content);
    ticks.keepFor(selector);
    try {
      const page = await api.messages({ ...place, selector, cursor: param("cursor"), limit: limit(), preview: previewBytes });
      const matches = !searchOn(page, asked) && selector && page.items.length > 0 ? await countSome("messages", { ...place, selector }) : undefined;
      return (backlog) => box(
        bulkActions(backlog, page, ticks, selector, matches),
        hint(page),
        page.items.length > 0 ? messageTable(backlog, page.items, ticks) : nothing(page, selector),
        (page.items.length > 0 || param("cursor")) && cursorPager(page, matches && `${atLeast(matches)} that match, among ${count(page.total)}`));
    } catch (error) {
      const problem = unlisted(error);
      return () => box(false, problem);
    }
  };
}

/**
 * The buttons act on the ticked messages or, with none, on all that the selector matches.
 * @param {Backlog} backlog
 * @param {Messages} page
 * @param {Ticks} ticks
 * @param {string} selector
 * @param {Count | undefined} matches
 */
function bulkActions(backlog, page, ticks, selector, matches) {
  const ticked = ticks.all;
  if (ticked.length === 0 && page.items.length === 0) return false;
  const [which, choice] = ticked.length > 0 ? [`${count(ticked.length)} selected`, exactly(ticked)]
    : selector ? [`${matches ? atLeast(matches) : "all"} matching`, { selector }] : [`all ${count(page.total)}`, { all: true }];
  const pick = { place: backlog, choice, done: ticks.clear };
  return [
    ticked.length > 0 && ticks.clearButton(page.items),
    backlog.dead_letter_queue && action(`Retry ${which}`, () => retryMessages(pick), "solid accent"),
    action(`Move ${which}`, () => moveMessages(pick)),
    !choice.all && action(`Delete ${which}`, () => deleteMessages(pick), "bad"), // deleting all is the purge
  ];
}

/**
 * @param {Messages} page
 * @param {string} selector
 */
function nothing(page, selector) {
  if (page.next) return searching();
  if (page.total === 0) return empty("fine", "No messages are waiting", "The trace shows what became of those that passed through.");
  if (!selector) return empty("fine", "No messages from here on", "Those that were on this page have left.");
  return empty("trace", param("cursor") ? "No messages match from here on" : "No messages match",
    "The search has reached the end. A selector tests headers and properties, such as JMSCorrelationID = 'order-17'.");
}

/**
 * @param {Backlog} backlog
 * @param {Message[]} rows
 * @param {Ticks} ticks
 */
function messageTable(backlog, rows, ticks) {
  return table({
    label: "messages",
    rows,
    key: ticks.keyOf,
    columns: [
      operator.may_change && ticks.column(rows),
      { title: "Message", kind: "main", cell: (message) => identity(backlog, message) },
      { title: "Body", kind: "wide", cell: preview },
      rows.some((message) => message.failure) && {
        title: "Failed at", kind: "wide", cell: (message) => [h("span", { class: "name" }, nameOf(message.origin)), detail(message.failure_summary)],
      },
      { title: "Priority", kind: "number", cell: (message) => figure(message.priority) },
      { title: "Size", kind: "number", cell: (message) => bytes(message.body_bytes) },
      { title: "Arrived", kind: "number", cell: (message) => ago(message.arrived) },
    ],
  });
}

/**
 * @param {Backlog} backlog
 * @param {Message} message
 */
function identity(backlog, message) {
  return [
    h("span", { class: "mono" }, listedMessage(message, { address: backlog.address, position: message.position, id: message.id }, message.id)),
    message.delivered_to && badge("in flight", "accent"),
    message.deliveries > 0 && badge("redelivered", "warn"),
    !message.persistent && badge("non-persistent"),
    detail(
      !backlog.kind.endsWith("queue") && (backlog.kind === "session" ? swapMQTT(nameOf(message.destination)) : nameOf(message.destination)),
      message.correlation_id && `correlation ${message.correlation_id}`,
      message.delivered_to && `with ${message.delivered_to}`),
  ];
}
