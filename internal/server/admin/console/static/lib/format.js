// Figures and times, as people read them.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/**
 * A rate: 0.5, 12.3, 4,560.
 * @param {number} n
 */
export const rate = (n) => (n < 100 ? threeDigits.format(Math.round(n * 10) / 10) : count(n));

/**
 * A figure for an axis: 1.5K, 20M.
 * @param {number} n
 */
export const compact = (n) => short.format(n);

/**
 * "1 message", "2 messages".
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1024;
  return `${threeDigits.format(n)} ${units[unit]}`;
}

/**
 * A span of time, in its two largest units.
 * @param {number} seconds
 */
export function duration(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor((s % 86400) / 3600)} h`;
}

/**
 * @param {number} n
 * @param {number} [width]
 */
const padded = (n, width = 2) => String(n).padStart(width, "0");

/**
 * The local time of day.
 * @param {Date} at
 */
export const clock = (at) => [at.getHours(), at.getMinutes(), at.getSeconds()].map((n) => padded(n)).join(":");

/**
 * The local date and time.
 * @param {Date} at
 */
export const moment = (at) => `${at.getFullYear()}-${padded(at.getMonth() + 1)}-${padded(at.getDate())} ${clock(at)}`;

/**
 * The local date and time, to the millisecond.
 * @param {Date} at
 */
export const instant = (at) => `${moment(at)}.${padded(at.getMilliseconds(), 3)}`;

/**
 * A phrase from the broker, as a sentence.
 * @param {string} text
 */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
