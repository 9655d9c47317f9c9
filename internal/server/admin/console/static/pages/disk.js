// Who holds the disk.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { sizeColumn } from "../parts/backlogs.js";
import { ago, empty, figure, heading, meter, tiles } from "../parts/blocks.js";
import { holderName, storeTone } from "../parts/holders.js";
import { listing, loadList } from "../parts/listing.js";

/** @type {import("../lib/live.js").Page} */
export const diskPage = () => async () => {
  const list = await loadList(api.disk, "-bytes");
  const { store, live_bytes } = list;
  return () => [
    heading({ title: "Disk", about: "Space comes back as messages are consumed, purged or deleted." }),
    store?.damage && h("p", { class: "callout bad name" }, `Stored data is damaged (${store.damage}). `, store.node
      ? `Node ${store.node} mends itself from the others. Check its disk.`
      : ["Stop the broker and run ", h("code", {}, "broker store verify"), "."]),
    tiles([
      ["Stored messages", bytes(live_bytes), "counted once for each holder"],
      store && ["Data folder", bytes(store.allocated_bytes), store.node ? `of ${store.node}, the fullest node` : "with its journal and indexes"],
      store && ["Free", bytes(store.free_bytes), `of ${bytes(store.total_bytes)}`],
      store && ["Nearest limit", `${count(100 * store.usage)}%`, meter("Disk use", store.usage, storeTone(store))],
    ]),
    listing({
      noun: "holders",
      list,
      columns: [
        { title: "Holder", kind: "main", sort: "name", cell: holderName },
        { title: "Share", kind: "wide", cell: (holder) => meter("Share of stored messages", holder.bytes / live_bytes, "second") },
        sizeColumn,
        { title: "Messages", kind: "number", sort: "messages", cell: (holder) => figure(holder.messages) },
        { title: "Oldest", kind: "number", cell: (holder) => ago(holder.oldest) },
      ],
      none: empty("disk", "No messages are stored", "Queues and subscribers are listed here, the largest first, while messages wait in them."),
    }),
  ];
};
