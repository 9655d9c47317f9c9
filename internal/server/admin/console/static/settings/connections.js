// The fields of a connection that the broker makes, for a bridge or a login service.

import { objectOf } from "../lib/patch.js";
import { FieldError } from "../parts/dialog.js";
import { secret, text } from "../parts/fields.js";
import { rows } from "../parts/lists.js";

/** @import { Field } from "../parts/fields.js" */

/** @type {(key: string) => {fold: string, fields: Field[]}} */
export const tlsPart = (key) => ({
  fold: "TLS",
  fields: [
    text(`${key}.ca`, "Authorities' file", { usual: "The system's", hint: "The files are read on the broker's host, and in a cluster on each node." }),
    text(`${key}.server_name`, "Name in the server's certificate", { usual: "The URL's" }),
    text(`${key}.cert`, "Client certificate's file"),
    text(`${key}.key`, "Client key's file"),
  ],
});

/** @type {(key: string, when?: Field["when"]) => Field} */
export const headersField = (key, when) => rows(key, "Headers", {
  noun: "header",
  fields: [text("name", "Name", { required: true }), secret("value", "Value", { required: true })],
  text: (header) => String(header.name),
  read: (headers) => Object.entries(objectOf(headers)).map(([name, value]) => ({ name, value })),
  write: (headers) => Object.fromEntries(headers.map(({ name, value }) => [name, value])),
  check(headers) {
    const again = headers.findIndex(({ name }, i) => headers.slice(0, i).some((earlier) => String(earlier.name).toLowerCase() === String(name).toLowerCase()));
    if (again >= 0) throw new FieldError(`${key}.${again + 1}.name`, "an earlier header has this name");
  },
}, { when });
