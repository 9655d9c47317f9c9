// The fields in which an operator gives a message's body: any bytes.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { FieldError } from "./dialog.js";
import { field, select } from "./form.js";

/**
 * @import { Answers } from "./dialog.js"
 * @typedef {{body: string, body_encoding: "utf-8" | "base64" | "hex"}} Body
 */

const mostBytes = 100 * 1024 * 1024;

/** @param {string} text */
const withLF = (text) => text.replace(/\r\n?/g, "\n");

/** Returns the fields, and what reads them. */
export function bodyEditor() {
  /** A textarea turns every line end into LF, so this is what was last put into it with others. */
  let pasted = "";

  /**
   * @param {HTMLTextAreaElement} box
   * @param {string | null | undefined} text
   */
  function inserted(box, text) {
    if (!text?.includes("\r")) return;
    pasted = text;
    const ends = box.form?.elements.namedItem("line_ends");
    if (ends instanceof HTMLSelectElement && text.includes("\r\n")) ends.value = "CRLF";
  }

  /** @param {Answers} answer */
  function fields(answer) {
    const format = answer("format") || "Text";
    return [
      h("div", { class: "pair" },
        field("Body as", select({ name: "format" }, ["Text", "Hex", "Base64", "File"])),
        h("div", { hidden: format !== "Text" }, field("Line ends", select({ name: "line_ends", onchange: () => (pasted = "") }, ["LF", "CRLF"])))),
      h("div", { hidden: format === "File" }, field("Body", h("textarea", {
        name: "body", rows: 6, spellcheck: "false", placeholder: format === "Hex" ? "00 ff 0d 0a" : format === "Base64" ? "AP8NCg==" : undefined,
        onpaste: (/** @type {ClipboardEvent & {currentTarget: HTMLTextAreaElement}} */ e) => inserted(e.currentTarget, e.clipboardData?.getData("text/plain")),
        onbeforeinput: (/** @type {InputEvent & {currentTarget: HTMLTextAreaElement}} */ e) => inserted(e.currentTarget, e.data),
      }), format === "Text" ? undefined : "It makes a bytes message. Spaces and line ends are left out.")),
      format === "File" && field("File", h("input", { type: "file", name: "file", required: true }), "It is sent as it is, as a bytes message."),
    ];
  }

  /**
   * @param {Answers} answer
   * @param {FormData} form
   * @returns {Promise<Body>}
   */
  async function read(answer, form) {
    const [text, file] = [withLF(answer("body")), form.get("file")];
    const digits = text.replace(/\s/g, "");
    if (file instanceof File) return { body: await inBase64(file), body_encoding: "base64" };
    switch (answer("format")) {
      case "Hex":
        if (/[^\da-f]/i.test(digits) || digits.length % 2 !== 0) throw new FieldError("body", "the body is not pairs of hex digits, such as 00 ff");
        return { body: digits, body_encoding: "hex" };
      case "Base64":
        try {
          return { body: btoa(atob(digits.replaceAll("-", "+").replaceAll("_", "/"))), body_encoding: "base64" };
        } catch {
          throw new FieldError("body", "the body is not base64");
        }
      default:
        if (pasted && withLF(pasted) === text) return { body: pasted, body_encoding: "utf-8" };
        return { body: answer("line_ends") === "CRLF" ? text.replaceAll("\n", "\r\n") : text, body_encoding: "utf-8" };
    }
  }

  return { fields, read };
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function inBase64(file) {
  if (file.size > mostBytes) throw new FieldError("file", `the file has ${bytes(file.size)}, and a body may have ${bytes(mostBytes)}`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(file.size === 0 ? "" : String(reader.result).slice(String(reader.result).lastIndexOf(",") + 1));
    reader.onerror = () => reject(new FieldError("file", "the file cannot be read"));
    reader.readAsDataURL(file);
  });
}
