// Keys that work anywhere on the page, and the sheet that lists every key.
import { h } from "./dom.js";
import { iconButton } from "./icons.js";

/** @type {Array<[string, Array<[string, string]>]>} */
const KEYS = [
  [
    "Anywhere",
    [
      ["Ctrl+Z or ⌘Z", "Undo"],
      ["Ctrl+Shift+Z or ⇧⌘Z", "Redo"],
      ["1 to 4", "Act on that pane"],
      ["/", "Search the file"],
      ["?", "Show these keys"],
      ["Escape", "Close a menu or this sheet"],
    ],
  ],
  [
    "Picture",
    [
      ["← → ↑ ↓", "Read values, finely with Shift; pan from the edge"],
      ["+ −, or 0", "Zoom at the cursor, or show all"],
      ["Enter", "Pin a cell, or set each end of a line or a box"],
      ["Wheel, or Shift and drag", "Zoom"],
    ],
  ],
  ["Slider", [["← →, Home, End", "Step"]]],
  [
    "Formula bar",
    [
      ["Enter", "Draw the formula"],
      ["Tab, ↑ ↓", "Take or choose a name that is offered"],
      ["Escape", "Put back what is on screen"],
    ],
  ],
  [
    "Tree",
    [
      ["↑ ↓, Page Up, Page Down", "Move"],
      ["→ ←", "Expand; collapse, or go to the parent"],
      ["Enter, Space", "Select"],
    ],
  ],
];

export function keySheet() {
  const groups = KEYS.map(([title, rows]) => {
    const entries = rows.map(([keys, does]) => h("div", {}, h("dt", {}, h("kbd", {}, keys)), h("dd", {}, does)));
    return [h("h3", {}, title), h("dl", {}, entries)];
  });
  const close = iconButton("close", "Close the keys", () => sheet.close());
  const sheet = h("dialog.keySheet", { "aria-label": "Keys" }, h("header", {}, h("h2", {}, "Keys"), close), groups);
  return sheet;
}

/**
 * The element and all that hold it, through any shadow roots.
 * @param {Node | null} node
 * @returns {Node[]}
 */
export function holdersOf(node) {
  return node ? [node, ...holdersOf(node instanceof ShadowRoot ? node.host : node.parentNode)] : [];
}

/**
 * Whether a key is meant for this element: the focus is inside it but not in a text field, or on one of `holders`.
 * @param {KeyboardEvent} event
 * @param {Node} element
 * @param {Node[]} holders
 */
export function isKeyFor(event, element, holders) {
  const path = event.composedPath();
  const [target] = path;
  if (event.defaultPrevented || !(target instanceof HTMLElement)) return false;
  if (!path.includes(element)) return holders.includes(target);
  const takesLetters = target.matches("select") && !event.ctrlKey && !event.metaKey;
  return !takesLetters && !target.matches("textarea, input:not([type=range], [type=checkbox])");
}

/**
 * Listens to the whole document, but only while the element is in sight.
 * @param {HTMLElement} element
 * @param {(event: KeyboardEvent) => void} listener
 */
export function listenForKeys(element, listener) {
  new ResizeObserver(() => {
    if (element.clientWidth) document.addEventListener("keydown", listener, true);
    else document.removeEventListener("keydown", listener, true);
  }).observe(element);
}
