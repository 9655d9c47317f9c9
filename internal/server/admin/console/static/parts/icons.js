import { h } from "../lib/dom.js";

/**
 * The path of a circle.
 * @param {number} x
 * @param {number} y
 * @param {number} r
 */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const paths = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  queues: "M4 7v10M9 7v10M14 7v10M18 9l3 3-3 3",
  bridges: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  topics: `${ring(5, 12, 2)}M7 12h13M7 11l12-6M7 13l12 6`,
  subscribers: "M4 13l2-8h12l2 8v6H4zM4 13h5l1 2h4l1-2h5",
  clients: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  retained: "M7 4h10v16l-5-4-5 4z",
  scheduled: `${ring(12, 12, 9)}M12 7v5l3 2`,
  trace: `${ring(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  disk: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  groups: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  actors: `${ring(12, 5, 2)}${ring(6, 19, 2)}${ring(18, 19, 2)}M12 7v5M6 17v-5h12v5`,
  cluster: "M4 4h16v6H4zM4 14h16v6H4zM8 7v.1M8 17v.1",
  audit: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3",
  logout: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  alarm: "M12 4l9 16H3zM12 10v4M12 17v.1",
  fine: `${ring(12, 12, 9)}M8 12l3 3 5-6`,
  theme: `${ring(12, 12, 8)}M12 4v16M12 9l4-4M12 14l7-6M12 19l8-7`,
  menu: "M4 7h16M4 12h16M4 17h16",
  right: "M9 6l6 6-6 6",
  down: "M6 9l6 6 6-6",
  up: "M6 15l6-6 6 6",
};

/** @typedef {keyof typeof paths} IconName */

/**
 * A small picture beside a label. Screen readers skip it.
 * @param {IconName} name
 */
export function icon(name) {
  return h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: paths[name] }));
}
