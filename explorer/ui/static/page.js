// The browser, the viewer and the inspector side by side.
import { h, root } from "./dom.js";
import { iconButton } from "./icons.js";
import { followTheme } from "./theme.js";

/** @import { Model } from "./channel.js" */

/**
 * A side panel and its button. Until the user presses that, the panel gives way to the picture on a narrow page.
 * @param {Model} model
 * @param {{ name: string, label: string, side: "left" | "right", leastPagePx: number }} options
 */
function sidePanel(model, { name, label, side, leastPagePx }) {
  const element = h(`section.${name}`, { "aria-label": label }, model.get_child(name));
  let chosen = false;
  const button = iconButton(side, `Show or hide the ${name}`, () => {
    chosen = true;
    show(element.hidden);
  });

  /** @param {boolean} visible */
  function show(visible) {
    element.hidden = !visible;
    button.setAttribute("aria-pressed", String(visible));
  }

  /** @param {number} pagePx */
  function fit(pagePx) {
    if (pagePx && !chosen) show(pagePx >= leastPagePx);
  }

  return { element, button, fit };
}

/** @param {{ model: Model }} context */
export function render({ model }) {
  const left = sidePanel(model, { name: "browser", label: "Store browser", side: "left", leastPagePx: 620 });
  const right = sidePanel(model, { name: "inspector", label: "Encoding inspector", side: "right", leastPagePx: 900 });
  const toggles = h(".toggles", {}, left.button, right.button);
  const middle = h("section.viewer", { "aria-label": "Array viewer" }, model.get_child("viewer"), toggles);
  const element = root("page", left.element, middle, right.element);
  new ResizeObserver(() => {
    left.fit(element.clientWidth);
    right.fit(element.clientWidth);
  }).observe(element);
  followTheme(element);
  return element;
}
