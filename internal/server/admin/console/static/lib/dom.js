// Pages describe what they show with h(), and render() changes the document to match. It touches
// only what differs, so focus, selection, scroll and typed text outlast every refresh.
// A string only ever becomes a text node or an attribute's value.

/**
 * @typedef {string | number | boolean | null | undefined} Attribute
 * @typedef {(event: never) => unknown} Listener
 * @typedef {Record<string, Attribute | Listener>} Props
 *   Attributes, and listeners named like `onclick`. `key` tells an element from its siblings.
 * @typedef {{tag: string, props: Props, children: View[]}} Tag
 * @typedef {Tag | string | number | false | null | undefined | View[]} View
 */

const svgNamespace = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, {slot: string, props: Props}>} What each node was last drawn from. */
const drawn = new WeakMap();

/**
 * Describes an element.
 * @param {string} tag
 * @param {Props} [props]
 * @param {View[]} children
 * @returns {Tag}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children };
}

/**
 * Makes an element's children match a view.
 * @param {Element} parent
 * @param {View} view
 */
export function render(parent, view) {
  const spare = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.slot, node]));
  /** @type {Set<string>} */
  const taken = new Set();
  const nodes = slots(view, "").map(([wanted, item], index) => {
    const slot = taken.has(wanted) ? `${index} ${wanted}` : wanted; // senders may repeat an id
    taken.add(slot);
    const node = spare.get(slot) ?? create(parent, item);
    spare.delete(slot);
    update(node, slot, item);
    return node;
  });
  spare.forEach((node) => node.remove());
  arrange(parent, nodes);
}

/**
 * Flattens a view, and names each item's slot. What is absent keeps its number,
 * so an item that comes and goes does not disturb those after it.
 * @param {View} view
 * @param {string} place
 * @returns {[string, Tag | string][]}
 */
function slots(view, place) {
  if (Array.isArray(view)) return view.flatMap((item, i) => slots(item, `${place}.${i}`));
  if (view === null || view === undefined || view === false || view === "") return [];
  if (typeof view !== "object") return [[place, String(view)]];
  return [[view.props.key === undefined ? `${view.tag}${place}` : `${view.tag}#${view.props.key}`, view]];
}

/**
 * @param {Element} parent
 * @param {Tag | string} item
 * @returns {ChildNode}
 */
function create(parent, item) {
  if (typeof item === "string") return document.createTextNode("");
  if (item.tag === "svg" || parent instanceof SVGElement) return document.createElementNS(svgNamespace, item.tag);
  return document.createElement(item.tag);
}

/**
 * @param {ChildNode} node
 * @param {string} slot
 * @param {Tag | string} item
 */
function update(node, slot, item) {
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, { slot, props: typeof item === "string" ? {} : item.props });
  if (typeof item === "string") {
    const text = reveal(item);
    if (node.nodeValue !== text) node.nodeValue = text;
  } else if (node instanceof Element) {
    render(node, item.children); // first, since a select takes only a value that it has
    for (const name of Object.keys({ ...before, ...item.props })) {
      if (name !== "key" && before[name] !== item.props[name]) assign(node, name, item.props[name]);
    }
  }
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {Attribute | Listener} value
 */
function assign(element, name, value) {
  if (name.startsWith("on") || name === "checked" || name === "indeterminate") {
    Reflect.set(element, name, value ?? null);
  } else if (name === "value" && element.matches("input, textarea, select")) {
    const typing = element.matches("input:focus, textarea:focus");
    if (!typing) Reflect.set(element, name, value ?? "");
  } else if (value === undefined || value === null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}

/**
 * Puts nodes in order. Moving a node takes focus and selection from it, so the others move around that one.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || isInUse(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function isInUse(node) {
  if (!node.isConnected) return false;
  const selection = getSelection();
  return node.contains(selection?.type === "Range" ? selection.anchorNode : document.activeElement);
}

/**
 * Spells out the characters that would be invisible, or would turn the text after them around.
 * @param {string} text
 */
function reveal(text) {
  return text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
