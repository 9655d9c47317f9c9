// One queue or durable subscriber: its figures, its consumers and its messages.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { kindName, listOf } from "../lib/names.js";
import { href, param } from "../lib/route.js";
import { groups, home } from "../lib/session.js";
import { backlogActions, backlogBadges } from "../parts/backlogs.js";
import { age, card, dotted, figure, heading, tiles } from "../parts/blocks.js";
import { messageBrowser } from "../parts/browser.js";
import { backlogLimits } from "../parts/holds.js";
import { clientLink, filterText, listLink, traceLink } from "../parts/links.js";
import { table } from "../parts/table.js";

/** @import { Backlog } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export function browsePage() {
  const loadMessages = messageBrowser();
  return async () => {
    const place = { group: home(), address: param("address") };
    const [backlog, messages] = await Promise.all([api.backlog(place), loadMessages(place)]);
    return () => [top(backlog), figures(backlog), backlogLimits(backlog), consumers(backlog), messages(backlog)];
  };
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
      list === "subscribers" && filterText(filters, 20)),
    actions: [traceLink(group, { destination: address }), backlogActions(backlog, "", href(list))],
  });
}

/** @param {Backlog} backlog */
function figures(backlog) {
  const removed = Object.entries({ expired: backlog.expired, dropped: backlog.dropped, "dead-lettered": backlog.dead_lettered })
    .map(([fate, n]) => n > 0 && `${count(n)} ${fate}`);
  return tiles([
    ["Pending", count(backlog.pending), `${count(backlog.in_flight)} in flight`],
    ["Consumers", count(backlog.consumers), backlog.consumers === 0 && backlog.last_seen > 0 && `none for ${age(backlog.last_seen)}`],
    ["Enqueued", count(backlog.enqueued)],
    ["Dequeued", count(backlog.dequeued), dotted(`${count(backlog.acknowledged)} acknowledged`, ...removed)],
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
