// The messages of a queue or a durable subscriber, a page at a time, to be picked and acted on.

import { deleteMessages, exactly, moveMessages, retryMessages } from "../actions/messages.js";
import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { nameOf, swapMQTT } from "../lib/names.js";
import { amend, param } from "../lib/route.js";
import { operator } from "../lib/session.js";
import { action, ago, badge, detail, empty, figure } from "./blocks.js";
import { preview } from "./body.js";
import { reason } from "./dialog.js";
import { input } from "./form.js";
import { messageLink } from "./links.js";
import { cursorPager, limit, searchOn } from "./paging.js";
import { table } from "./table.js";

/**
 * @import { View } from "../lib/dom.js"
 * @import { Backlog, Message, Messages } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

const previewBytes = 160;

/** @param {Message} message */
const keyOf = ({ position, id }) => `${position} ${id}`;

/**
 * Returns a loader of messages, which remembers those that are ticked. If they cannot be
 * read, as with a mistake in the selector, it says so in their place and the page stays usable.
 * @returns {(place: api.Place) => Promise<(backlog: Backlog) => View>}
 */
export function messageBrowser() {
  /** @type {Set<string>} Keys of messages. Only those on the page count. */
  const ticked = new Set();

  return async (place) => {
    const [asked, selector] = [location.hash, param("selector")];
    /** @type {(...content: View[]) => View} */
    const box = (...content) => h("section", { class: "card", "aria-label": "Messages" }, content);
    try {
      const page = await api.messages({ ...place, selector, cursor: param("cursor"), limit: limit(), preview: previewBytes });
      searchOn(page, asked);
      return (backlog) => box(
        toolbar(page.items.length > 0 && bulkActions(backlog, page.items.filter((m) => ticked.has(keyOf(m))), selector)),
        page.items.length > 0 ? messageTable(backlog, page.items, ticked) : nothing(page, selector),
        (page.items.length > 0 || param("cursor")) && cursorPager(page));
    } catch (error) {
      if (!(error instanceof api.Failure) || error.status === 0) throw error;
      const problem = reason(error);
      return () => box(toolbar(false), h("div", { role: "alert" }, empty("alarm", "The messages cannot be listed", problem)));
    }
  };
}

/** @param {View} actions */
function toolbar(actions) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  function filter(event) {
    event.preventDefault();
    amend({ selector: String(new FormData(event.currentTarget).get("selector")).trim(), cursor: "" });
  }
  /** @param {{currentTarget: HTMLInputElement}} event */
  function cleared({ currentTarget: box }) {
    if (box.value === "" && param("selector")) box.form?.requestSubmit();
  }
  const placeholder = "Selector, such as region = 'north'";
  return h("header", { class: "row" },
    h("form", { class: "row selector", onsubmit: filter },
      input({ name: "selector", type: "search", "aria-label": "Selector", placeholder, value: param("selector"), oninput: cleared }),
      h("button", {}, "Filter")),
    h("div", { class: "row" }, actions));
}

/**
 * The buttons act on the ticked messages or, with none, on all that the selector matches.
 * @param {Backlog} backlog
 * @param {Message[]} ticked
 * @param {string} selector
 */
function bulkActions(backlog, ticked, selector) {
  const [which, choice] = ticked.length > 0 ? [`${count(ticked.length)} selected`, exactly(ticked)]
    : selector ? ["matching", { selector }] : ["all", { all: true }];
  const pick = { place: backlog, choice };
  return [
    backlog.dead_letter_queue && action(`Retry ${which}`, () => retryMessages(pick), "solid accent"),
    action(`Move ${which}`, () => moveMessages(pick)),
    which !== "all" && action(`Delete ${which}`, () => deleteMessages(pick), "bad"), // deleting all is the purge
  ];
}

/**
 * @param {Messages} page
 * @param {string} selector
 */
function nothing(page, selector) {
  if (page.total === 0) return empty("fine", "No messages are waiting", "The trace shows what became of those that passed through.");
  if (selector) return empty("trace", "No messages match", "A selector tests headers and properties, such as JMSCorrelationID = 'order-17'.");
  return empty("fine", "No messages from here on", "Those that were on this page have left.");
}

/**
 * @param {Backlog} backlog
 * @param {Message[]} rows
 * @param {Set<string>} ticked
 */
function messageTable(backlog, rows, ticked) {
  return table({
    label: "messages",
    rows,
    key: (message) => message.position,
    columns: [
      operator.may_change && tickColumn(rows, ticked),
      { title: "Message", kind: "main", cell: (message) => identity(backlog, message) },
      { title: "Body", kind: "wide", cell: preview },
      rows.some((message) => message.failure) && {
        title: "Failed at", kind: "wide", cell: (message) => [h("span", { class: "name" }, nameOf(message.origin)), detail(message.failure)],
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
    h("span", { class: "mono" }, messageLink(backlog, message.position, message.id, message.id)),
    message.delivered_to && badge("in flight", "accent"),
    message.deliveries > 0 && badge("redelivered", "warn"),
    !message.persistent && badge("non-persistent"),
    detail(
      !backlog.kind.endsWith("queue") && (backlog.kind === "session" ? swapMQTT(nameOf(message.destination)) : nameOf(message.destination)),
      message.correlation_id && `correlation ${message.correlation_id}`,
      message.delivered_to && `with ${message.delivered_to}`),
  ];
}

/**
 * @param {Message[]} rows
 * @param {Set<string>} ticked
 * @returns {Column<Message>}
 */
function tickColumn(rows, ticked) {
  /**
   * @param {string} label
   * @param {Message[]} messages
   */
  function tickBox(label, messages) {
    const n = messages.filter((message) => ticked.has(keyOf(message))).length;
    const checked = n === messages.length;
    function toggle() {
      for (const key of messages.map(keyOf)) {
        if (checked) ticked.delete(key);
        else ticked.add(key);
      }
      redraw();
    }
    return h("input", { type: "checkbox", "aria-label": label, checked, indeterminate: n > 0 && !checked, onchange: toggle });
  }
  return { title: "Select", kind: "pick", head: tickBox("Select all on this page", rows), cell: (message) => tickBox(`Select ${message.id}`, [message]) };
}
