// What the operator may do, beyond changing the groups that it sees.

import { operator } from "./session.js";

/** Whether it is an admin of the whole broker. */
export const runsBroker = () => operator.may_change && !operator.group;
