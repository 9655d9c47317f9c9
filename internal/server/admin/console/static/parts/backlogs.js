// What the pages show alike of queues and durable subscribers.

import { deleteBacklog, toggleDeliveries } from "../actions/destinations.js";
import { purge } from "../actions/messages.js";
import { sendMessage } from "../actions/send.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { operator } from "../lib/session.js";
import { action, badge } from "./blocks.js";
import { actionUnless } from "./buttons.js";

/**
 * @import { Backlog } from "../lib/types.js"
 * @import { Column } from "./table.js"
 */

/** @param {Backlog} backlog */
const isQueue = (backlog) => backlog.kind.endsWith("queue");

/** @param {Backlog} backlog */
export function backlogBadges(backlog) {
  return [
    backlog.kind === "temp-queue" && badge("temporary"),
    backlog.dead_letter_queue && badge("dead letters", backlog.pending > 0 ? "bad" : "plain"),
    backlog.paused && badge("paused", "warn"),
    !isQueue(backlog) && (backlog.consumers > 0 ? badge("online", "good") : badge("offline")),
  ];
}

/**
 * @param {Backlog} backlog
 * @param {string} look
 * @param {string} [afterDeletion] The page to go to.
 */
export function backlogActions(backlog, look, afterDeletion) {
  return [
    isQueue(backlog) && action("Send", () => sendMessage(backlog), look),
    action(backlog.paused ? "Resume" : "Pause", () => toggleDeliveries(backlog), `${look} toggle`),
    actionUnless(backlog.pending === 0 && "it holds no messages", "Purge", () => purge(backlog), `${look} bad`),
    actionUnless(backlog.why_kept, "Delete", () => deleteBacklog(backlog, afterDeletion), `${look} bad`),
  ];
}

/** @type {Column<{bytes: number}>} */
export const sizeColumn = { title: "Size", kind: "number", sort: "bytes", cell: (row) => h("span", { class: row.bytes === 0 && "muted" }, bytes(row.bytes)) };

/** @returns {Column<Backlog> | false} */
export const actionsColumn = () => operator.may_change && { title: "Actions", kind: "actions", cell: (row) => backlogActions(row, "quiet") };
