// A message's body, as text, JSON or hex.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";

/**
 * @import { Message } from "../lib/types.js"
 * @typedef {{name: "JSON" | "Text" | "Hex", text: string, cut: boolean}} Form
 */

// A browser takes seconds to lay out more than this.
const hexBytes = 32 * 1024;
const mostCharacters = 256 * 1024;

const deepestIndent = 32;

/** @param {Message} message */
const isBinary = (message) => message.body_encoding === "base64";

/** @param {Message} message */
function rawOf(message) {
  return isBinary(message) ? Uint8Array.from(atob(message.body), (c) => c.charCodeAt(0)) : new TextEncoder().encode(message.body);
}

/**
 * @param {number} n
 * @param {number} digits
 */
const hex = (n, digits) => n.toString(16).padStart(digits, "0");

/**
 * The start of a body, on one line.
 * @param {Message} message
 */
export function preview(message) {
  if (!message.body) return h("span", { class: "muted" }, message.body_bytes > 0 ? bytes(message.body_bytes) : "empty");
  const text = isBinary(message) ? [...rawOf(message)].map((byte) => hex(byte, 2)).join(" ") : message.body;
  return h("code", { class: isBinary(message) ? "preview muted" : "preview" }, text);
}

/**
 * The ways to show a body, the most fitting first.
 * @param {Message} message
 * @returns {[Form, ...Form[]]}
 */
export function forms(message) {
  /** @type {(name: Form["name"], text: string, cut?: boolean) => Form} */
  const form = (name, text, cut = message.truncated) => ({ name, text: text.slice(0, mostCharacters), cut: cut || text.length > mostCharacters });
  const digits = form("Hex", asHex(message), message.body_bytes > hexBytes);
  if (isBinary(message)) return [digits, form("Text", new TextDecoder().decode(rawOf(message)))];
  const [json, text] = [asJSON(message.body), form("Text", message.body)];
  return json ? [form("JSON", json), text, digits] : [text, digits];
}

/** @param {Message} message */
function asHex(message) {
  const raw = rawOf(message).subarray(0, hexBytes);
  return Array.from({ length: Math.ceil(raw.length / 16) }, (_, line) => {
    const row = [...raw.subarray(16 * line, 16 * line + 16)];
    const digits = row.map((byte, i) => (i === 8 ? " " : "") + hex(byte, 2)).join(" ");
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·")).join("");
    return `${hex(16 * line, 6)}  ${digits.padEnd(48)}  ${letters}`;
  }).join("\n");
}

/**
 * The body indented, or nothing if it is not JSON. Only the space between tokens changes:
 * parsing and printing it would round long numbers, and drop repeated keys.
 * @param {string} body
 */
function asJSON(body) {
  try {
    JSON.parse(body);
  } catch {
    return "";
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return body.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    switch (token) {
      case "{": case "[":
        depth++;
        return token + newline();
      case "}": case "]":
        depth--;
        return newline() + token;
      case ",":
        return token + newline();
      case ":":
        return ": ";
      default:
        return token.startsWith('"') ? token : token.replace(/\s/g, "");
    }
  });
}
