// Whether a group runs and takes clients, and if not, why.

import { badge } from "./blocks.js";

/** @import { Entry, Suspension } from "../lib/directory.js" */

/** @type {Record<Suspension, string>} */
const suspensions = {
  operator: "An operator has suspended it.",
  restore: "It was restored without the rules that a configuration file gave it. Check its rules and users before you resume it.",
  file: "The configuration file suspends it. Take out its key “suspended”, and reload.",
  removal: "The configuration file no longer declares it. Declare it again and reload, or delete it.",
};

/** @param {Entry} group */
export const whySuspended = ({ suspended_by: by }) => by && suspensions[by];

/** @type {(group: Entry, outage?: string) => import("../lib/dom.js").View} */
export const standingBadges = ({ suspended, origin }, outage) => [
  suspended && badge("suspended", "bad"),
  outage && badge("not running", "bad"),
  origin === "file" && badge("in the file"),
];
