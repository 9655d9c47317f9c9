// The list of durable subscribers.

import { createSubscriber } from "../actions/destinations.js";
import * as api from "../lib/api.js";
import { kindName } from "../lib/names.js";
import { actionsColumn, backlogBadges, sizeColumn } from "../parts/backlogs.js";
import { action, detail, empty, heading } from "../parts/blocks.js";
import { filterText, placeLink } from "../parts/links.js";
import { fourFigures, groupColumn, listing, loadList } from "../parts/listing.js";

/** @import { Backlog } from "../lib/types.js" */

/** @type {import("../lib/live.js").Page} */
export const subscribersPage = () => async () => {
  const list = await loadList(api.subscribers, "-pending");
  return () => [
    heading({
      title: "Durable subscribers",
      about: "Their messages wait on disk while they are away.",
      actions: action("Create a subscriber", createSubscriber, "solid accent"),
    }),
    listing({
      noun: "subscribers",
      list,
      byState: true,
      columns: [{ title: "Name", kind: "main", sort: "name", cell: subscriberName }, groupColumn(), ...fourFigures, sizeColumn, actionsColumn()],
      none: empty("subscribers", "No durable subscribers yet",
        "JMS durable subscriptions, shared subscriptions and MQTT sessions that outlast their connection are listed here."),
    }),
  ];
};

/** @param {Backlog} subscriber */
function subscriberName(subscriber) {
  return [placeLink(subscriber, subscriber.name), backlogBadges(subscriber), detail(kindName(subscriber.kind), filterText(subscriber.filters, 2))];
}
