// The list of queues.

import { createDestination } from "../actions/destinations.js";
import { sendMessage } from "../actions/send.js";
import * as api from "../lib/api.js";
import { param } from "../lib/route.js";
import { actionsColumn, backlogBadges, sizeColumn } from "../parts/backlogs.js";
import { action, empty, heading } from "../parts/blocks.js";
import { link, placeLink } from "../parts/links.js";
import { fourFigures, groupColumn, listing, loadList } from "../parts/listing.js";

/** @type {import("../lib/live.js").Page} */
export const queuesPage = () => async () => {
  const list = await loadList(api.queues, "name");
  return () => [
    heading({
      title: "Queues",
      about: param("state") === "dead-letters"
        ? ["Only the dead-letter queues. ", link("queues", {}, "Show all")]
        : "Each message goes to one consumer. Pending includes those in flight.",
      actions: [action("Send a message", () => sendMessage()), action("Create a queue", () => createDestination("queue"), "solid accent")],
    }),
    listing({
      noun: "queues",
      list,
      columns: [
        { title: "Name", kind: "main", sort: "name", cell: (queue) => [placeLink(queue, queue.name), backlogBadges(queue)] },
        groupColumn(),
        ...fourFigures,
        sizeColumn,
        actionsColumn(),
      ],
      none: empty("queues", "No queues yet", "A queue appears as soon as a client sends to it or consumes from it."),
    }),
  ];
};
