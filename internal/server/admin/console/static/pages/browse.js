// One queue or durable subscriber: its figures, its consumers and its messages.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, sentence } from "../lib/format.js";
import { unlessGone } from "../lib/messages.js";
import { kindName, listOf, nameOf } from "../lib/names.js";
import { href, param } from "../lib/route.js";
import { groups, home, operator } from "../lib/session.js";
import { backlogActions, backlogBadges } from "../parts/backlogs.js";
import { age, card, dotted, empty, figure, heading, tiles } from "../parts/blocks.js";
import { messageBrowser } from "../parts/browser.js";
import { backlogLimits } from "../parts/holds.js";
import { clientLink, filterText, listLink, traceLink } from "../parts/links.js";
import { scheduledFor } from "../parts/scheduled.js";
import { table } from "../parts/table.js";

/** @import { Backlog } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export function browsePage() {
  const loadMessages = messageBrowser();
  return async () => {
    const place = { group: home(), address: param("address") };
    const [backlog, messages, scheduled] = await Promise.all([unlessGone(api.backlog(place)), loadMessages(place), scheduledFor(place)]);
    if (typeof backlog === "string") return () => [gone(place, backlog), scheduled];
    return () => [top(backlog), figures(backlog), backlogLimits(backlog), consumers(backlog), messages(backlog), scheduled];
  };
}

/**
 * @param {api.Place} place
 * @param {string} why
 */
function gone({ group, address }, why) {
  return [
    heading({ title: nameOf(address), parents: [listLink(listOf(address))], actions: traceLink(group, { destination: address }) }),
    h("section", { class: "card", role: "alert" }, empty("alarm", "It does not exist, or has been deleted", sentence(why))),
  ];
}

/** @param {Backlog} backlog */
function top(backlog) {
  const { group, address, client, filters } = backlog;
  const list = listOf(address);
  return heading({
    title: backlog.name,
    parents: [listLink(list)],
    badges: backlogBadges(backlog),
    about: dotted(
      groups().length > 1 && `Group ${group}`,
      list === "subscribers" && [kindName(backlog.kind), client && [" of ", clientLink(group, client)]],
      list === "subscribers" && filterText(filters, 20),
      operator.may_change && backlog.why_kept && `cannot be deleted: ${backlog.why_kept}`),
    actions: [traceLink(group, { destination: address }), backlogActions(backlog, "", href(list))],
  });
}

/** @param {Backlog} backlog */
function figures(backlog) {
  /** @type {(counts: Record<string, number>) => (string | false)[]} */
  const some = (counts) => Object.entries(counts).map(([what, n]) => n > 0 && `${count(n)} ${what}`);
  // These two are apart from Dequeued: what expires may be dead-lettered too, and what is dropped may never have been enqueued.
  const { expired, dropped } = backlog;
  return tiles([
    ["Pending", count(backlog.pending), dotted(`${count(backlog.in_flight)} in flight`, ...some({ "of them waiting for a retry": backlog.retrying }))],
    ["Consumers", count(backlog.consumers), backlog.consumers === 0 && backlog.last_seen > 0 && `none for ${age(backlog.last_seen)}`],
    ["Enqueued", count(backlog.enqueued)],
    ["Dequeued", count(backlog.dequeued), dotted(`${count(backlog.acknowledged)} acknowledged`,
      ...some({ "dead-lettered": backlog.dead_lettered, "moved or removed": backlog.removed }))],
    expired + dropped > 0 ? ["Discarded", count(expired + dropped), dotted(...some({ expired, "dropped or deleted": dropped }))] : null,
    ["Size", bytes(backlog.bytes), backlog.pending > 0 && backlog.oldest > 0 && `oldest: ${age(backlog.oldest)}`],
  ]);
}

/** @param {Backlog} backlog */
function consumers({ group, attached }) {
  return attached && attached.length > 0 && card("Consumers", false, h("div", { class: "capped" }, table({
    label: "consumers",
    rows: attached,
    key: (_, index) => index,
    columns: [
      { title: "Client", kind: "main", cell: (consumer) => clientLink(group, consumer.client) },
      attached.some((consumer) => consumer.selector) && { title: "Selector", kind: "wide", cell: ({ selector }) => selector && h("code", {}, selector) },
      { title: "In flight", kind: "number", cell: (consumer) => figure(consumer.in_flight) },
      { title: "Prefetch", kind: "number", cell: (consumer) => figure(consumer.prefetch) },
    ],
  })));
}
