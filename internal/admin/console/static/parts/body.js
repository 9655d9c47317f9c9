// A message's body, as text, JSON or hex.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";

/** @import { Message } from "../lib/types.js" */

/** How much of a body the hex view shows. */
export const hexBytes = 64 * 1024;

const deepestIndent = 32;

/** @param {Message} message */
export const isBinary = (message) => message.body_encoding === "base64";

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

/** @param {Message} message */
export const asText = (message) => (isBinary(message) ? new TextDecoder().decode(rawOf(message)) : message.body);

/** @param {Message} message */
export function asHex(message) {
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
 * @param {Message} message
 */
export function asJSON(message) {
  try {
    JSON.parse(isBinary(message) ? "" : message.body);
  } catch {
    return "";
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return message.body.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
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
