// Evaluates to the checks that legibility_test.go runs in a page. Each returns a line for every fault that it finds.
(() => {
  const leastContrast = 4.5;
  const slack = 2; // px, for rounding and for glyphs that lean out

  const name = (element) => `<${element.localName} class="${element.getAttribute("class") ?? ""}"> ${JSON.stringify(element.textContent.slice(0, 40))}`;
  const shown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest(".unseen, .skip, #notices, select, textarea");
  const top = () => document.querySelector("dialog[open]") ?? document.body;

  function* ancestors(element) {
    for (; element; element = element.parentElement) yield element;
  }

  function* texts() {
    const walker = document.createTreeWalker(top(), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.data.trim() && shown(node.parentElement)) yield node;
    }
  }

  /** The boxes of a text's lines, without those that a list which scrolls or a preview has put out of sight. */
  function lines(node) {
    const range = document.createRange();
    range.setStart(node, node.data.search(/\S/));
    range.setEnd(node, node.data.trimEnd().length);
    const frame = node.parentElement.closest(".capped, .preview, .side > div, pre, dialog")?.getBoundingClientRect();
    return [...range.getClientRects()].filter((box) => box.width > 0 && (!frame || (box.top >= frame.top && box.bottom <= frame.bottom)));
  }

  function layout() {
    const faults = [];
    const width = document.documentElement.clientWidth;
    if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
    for (const element of [top(), ...top().querySelectorAll("*")]) {
      const scrolls = getComputedStyle(element).overflowX === "auto" && !element.matches("pre");
      // A cell's label is generated content, which has no box to ask for.
      if ((scrolls || element.matches("td, button, .button, .badge")) && shown(element) && element.scrollWidth > element.clientWidth + slack && element.clientWidth > 0) {
        faults.push(`${name(element)} ${scrolls ? "scrolls sideways" : "is too narrow for its content"}`);
      }
    }
    const boxes = [...texts()].flatMap((node) => lines(node).map((box) => ({ node, box })));
    for (const { node, box } of boxes.filter(({ node }) => !node.parentElement.closest("pre"))) {
      const frames = [...ancestors(node.parentElement)].filter((e) => e.matches(".card, .callout") || getComputedStyle(e).overflowX === "hidden");
      if ([{ left: 0, right: width }, ...frames.map((e) => e.getBoundingClientRect())].some((frame) => box.left < frame.left - slack || box.right > frame.right + slack)) {
        faults.push(`${name(node.parentElement)} is clipped, or leaves its box`);
      }
    }
    boxes.sort((a, b) => a.box.top - b.box.top);
    boxes.forEach(({ node, box }, i) => {
      for (let j = i + 1; j < boxes.length && boxes[j].box.top < box.bottom - box.height / 4; j++) {
        const other = boxes[j];
        const covered = [node, other.node].filter((n) => n.parentElement.closest("dialog footer")).length === 1; // the form scrolls under it
        if (other.node !== node && !covered && Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left) > slack) {
          faults.push(`${name(node.parentElement)} overlaps ${name(other.node.parentElement)}`);
        }
      }
    });
    return faults;
  }

  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const painted = new Map();

  /** The luminance of some colours that are painted one over another. */
  function luminance(layers) {
    const key = layers.join();
    if (!painted.has(key)) {
      for (const [colour, opacity] of [["white", 1], ...layers]) {
        [canvas.fillStyle, canvas.globalAlpha] = [colour, opacity];
        canvas.fillRect(0, 0, 1, 1);
      }
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
      painted.set(key, 0.2126 * r + 0.7152 * g + 0.0722 * b);
    }
    return painted.get(key);
  }

  function contrastOf(element, pseudo) {
    let opacity = 1;
    const behind = [...ancestors(element)].reverse().map((e) => {
      const style = getComputedStyle(e);
      return [style.backgroundColor, opacity *= style.opacity];
    });
    const style = getComputedStyle(element, pseudo);
    const ink = [element instanceof SVGElement ? style.fill : style.color, pseudo ? opacity * style.opacity : opacity];
    const [dark, light] = [luminance(behind), luminance([...behind, ink])].sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  }

  /** Tries both themes. A button that is switched off is meant to be faint. */
  function contrast() {
    const root = document.documentElement;
    const chosen = root.dataset.theme;
    const inks = [
      ...[...new Set([...texts()].map((node) => node.parentElement))].filter((e) => !e.closest('[aria-disabled="true"], :disabled')).map((e) => [e]),
      ...[...top().querySelectorAll("[placeholder]:enabled")].filter(shown).map((e) => [e, "::placeholder"]),
    ];
    const faults = ["light", "dark"].flatMap((theme) => {
      root.dataset.theme = theme;
      return inks.map((ink) => [ink[0], contrastOf(...ink)]).filter(([, ratio]) => ratio < leastContrast)
        .map(([element, ratio]) => `${name(element)} has a contrast of ${ratio.toFixed(2)} in ${theme}`);
    });
    if (chosen) root.dataset.theme = chosen;
    else delete root.dataset.theme;
    return faults;
  }

  /** Every tone of badge and of text, on every background, whether or not a page shows it just now. */
  function palette() {
    const make = (parent, tag, classes, text = "") => parent.appendChild(Object.assign(document.createElement(tag), { className: classes, textContent: text }));
    const sampler = make(document.body, "div", "");
    const tones = ["accent", "second", "good", "warn", "bad", "plain"];
    for (const background of ["page", "surface", "sunken"]) {
      const ground = make(sampler, "div", "");
      ground.style.background = `var(--${background})`;
      for (const tone of tones) {
        for (const kind of ["badge", "toned"]) make(ground, "span", `${kind} ${tone}`, `on ${background}`);
        make(ground, "button", `solid ${tone}`, "solid");
        const callout = make(ground, "p", `callout ${tone}`, "callout");
        make(callout, "a", "", `in ${tone}`);
        make(callout, "span", "muted", `in ${tone}`);
      }
    }
    const faults = contrast();
    sampler.remove();
    return faults;
  }

  return { layout, contrast, palette };
})()
