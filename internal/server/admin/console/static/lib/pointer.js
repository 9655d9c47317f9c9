// Keeps a click from landing on what the operator has not seen. A button that comes under a resting
// pointer, or whose label changes there, takes no click for a moment. That covers the second click of a
// double click, whatever the first has revealed, and a row that a refresh has moved.

const holdMillis = 800;
const guarded = "main button, dialog button, main [type=checkbox], dialog [type=checkbox]";

/** @type {{x: number, y: number} | undefined} */
let pointer;

/** @typedef {{control: HTMLElement | undefined, label: string}} Sight */

/** @type {Sight} */
let underPointer = sightOf(null);
/** @type {Sight} The keyboard repeats as easily as the mouse. */
let lastPressed = sightOf(null);

/** @type {Map<HTMLElement, number>} The controls that are held, with the timers that free them. */
const held = new Map();

/**
 * @param {EventTarget | null} target
 * @returns {Sight}
 */
function sightOf(target) {
  const control = target instanceof Element ? target.closest(guarded) : null;
  if (!(control instanceof HTMLElement)) return { control: undefined, label: "" };
  // On a page, a count in a label is live, and the dialog that the button opens counts again.
  return { control, label: control.closest("dialog") ? control.textContent : control.textContent.replace(/[\d,]+/g, "") };
}

function look() {
  if (!pointer) return sightOf(null);
  for (const control of held.keys()) control.style.pointerEvents = "";
  const sight = sightOf(document.elementFromPoint(pointer.x, pointer.y));
  for (const control of held.keys()) control.style.pointerEvents = "none";
  return sight;
}

/** @param {HTMLElement} control */
function hold(control) {
  clearTimeout(held.get(control));
  control.style.pointerEvents = "none";
  held.set(control, setTimeout(() => {
    held.delete(control);
    control.style.pointerEvents = "";
  }, holdMillis));
}

function pageChanged() {
  const [before, now] = [underPointer, look()];
  underPointer = now;
  if (now.control && (now.control !== before.control || now.label !== before.label)) hold(now.control);
  if (lastPressed.control && sightOf(lastPressed.control).label !== lastPressed.label) {
    hold(lastPressed.control);
    lastPressed = sightOf(lastPressed.control);
  }
}

/** @param {PointerEvent} event */
function moved({ clientX: x, clientY: y }) {
  pointer = { x, y };
  underPointer = look();
}

/**
 * Does for a key what the hold does for the pointer.
 * @param {MouseEvent} event
 */
function clicked(event) {
  if (event.detail > 0) return;
  const sight = sightOf(event.target);
  if (sight.control && sight.control === lastPressed.control && held.has(sight.control) && sight.control.matches(":focus")) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastPressed = sight;
  }
}

new MutationObserver(pageChanged).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["open"] });
addEventListener("pointermove", moved, true);
addEventListener("pointerdown", moved, true);
addEventListener("scroll", () => (underPointer = look()), true);
addEventListener("click", clicked, true);
