// Icons, as paths on a grid of 16 by 16.
import { h, svg } from "./dom.js";

/** @import { Props } from "./dom.js" */

const ICONS = {
  group: "M2 4h4l1.5 1.5H14V13H2z",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  variable: "M2.5 3h11v10h-11zM2.5 6.3h11M2.5 9.7h11M6.2 3v10M9.8 3v10",
  type: "M4 4h8M8 4v9",
  link: "M8 2l6.5 11.5h-13zM8 6.5V10M8 11.5v.5",
  chevron: "M6 4l4 4-4 4",
  pan: "M8 2v12M2 8h12M6 4l2-2 2 2M6 12l2 2 2-2M4 6L2 8l2 2M12 6l2 2-2 2",
  zoom: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3L14 14M5 7h4M7 5v4",
  line: "M3 13L13 3M2 12l2 2M12 2l2 2",
  box: "M2.5 4h11v8h-11z",
  home: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3v10M10.5 3v10",
  close: "M4 4l8 8M12 4l-8 8",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  left: "M2 3h12v10H2zM6 3v10",
  right: "M2 3h12v10H2zM10 3v10",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const attributes = { viewBox: "0 0 16 16", class: `icon ${name}-icon`, "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => void} onclick
 * @param {Props} props
 */
export function iconButton(name, label, onclick, props = {}) {
  return h("button.flat", { "aria-label": label, title: label, onclick, ...props }, icon(name));
}
