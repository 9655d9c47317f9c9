// Line charts. Lines are drawn in a box that stretches; text is placed by percentages, and so keeps its shape.

import { h } from "../lib/dom.js";
import { clock, compact } from "../lib/format.js";

/**
 * @import { View } from "../lib/dom.js"
 * @typedef {{name: string, tone: string, values: number[]}} Series
 * @typedef {{title: string, times: number[], series: Series[], format: (n: number) => string}} Plot
 *   Each series has a value for each of the times, which are in epoch ms, oldest first.
 */

const leastSpanMillis = 60_000;

/**
 * Returns a chart. Its legend gives the latest values, or those under the pointer.
 * @param {() => void} redraw
 * @returns {(plot: Plot) => View}
 */
export function chart(redraw) {
  /** @type {number | undefined} How far along the pointer is, from 0 to 1. */
  let pointer;

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function follow(event) {
    const box = event.currentTarget.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? undefined : (event.clientX - box.left) / box.width;
    redraw();
  }

  return ({ title, times, series, format }) => {
    const end = times.at(-1) ?? Date.now();
    const span = Math.max(end - (times[0] ?? end), leastSpanMillis);
    const xs = times.map((time) => 100 - (100 * (end - time)) / span);
    const peak = Math.max(0, ...series.flatMap((line) => line.values));
    const top = ceiling(peak);
    const at = nearest(xs, 100 * (pointer ?? 1));
    const pointed = pointer === undefined ? undefined : times[at];

    return h("figure", { class: "card chart" },
      h("figcaption", {},
        h("h2", {}, title),
        series.map((line) => h("span", { class: `legend ${line.tone}` }, `${line.name} `, h("strong", {}, format(line.values[at] ?? 0))))),
      h("svg", { role: "img", "aria-label": `${title}: at most ${format(peak)} lately`, onpointermove: follow, onpointerleave: follow },
        axes(top, end, span),
        h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, series.map((line) => curve(line, xs, top))),
        pointed && [
          h("line", { class: "cursor", x1: `${xs[at]}%`, x2: `${xs[at]}%`, y2: "100%" }),
          h("text", { x: `${xs[at]}%`, dy: "-0.35em", "text-anchor": "end" }, clock(new Date(pointed))),
        ]));
  };
}

/**
 * @param {number} top
 * @param {number} end
 * @param {number} span
 */
function axes(top, end, span) {
  return [
    [0, 0.5, 1].map((share) => {
      const y = `${100 - 100 * share}%`;
      return [h("line", { x2: "100%", y1: y, y2: y }), h("text", { dx: "-0.7em", y, dy: "0.35em", "text-anchor": "end" }, compact(top * share))];
    }),
    ["start", "middle", "end"].map((anchor, i) =>
      h("text", { x: `${50 * i}%`, y: "100%", dy: "1.7em", "text-anchor": anchor, class: `time ${anchor}` }, clock(new Date(end - span * (1 - i / 2))))),
  ];
}

/**
 * @param {Series} line
 * @param {number[]} xs
 * @param {number} top
 */
function curve({ tone, values }, xs, top) {
  const points = values.map((value, i) => `${xs[i]?.toFixed(2)},${(100 - (100 * value) / top).toFixed(2)}`).join(" ");
  return values.length > 1 && h("g", { class: tone },
    h("polygon", { points: `${xs[0]},100 ${points} 100,100` }),
    h("polyline", { points }));
}

/**
 * A round number at or above the peak, whose half is round too.
 * @param {number} peak
 */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 10)));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => unit * step >= peak) ?? 10);
}

/**
 * The index of the value that is closest to x.
 * @param {number[]} xs
 * @param {number} x
 */
function nearest(xs, x) {
  const distances = xs.map((other) => Math.abs(other - x));
  return distances.indexOf(Math.min(...distances));
}
