import { followTheme, h, iconButton, root } from "./dom.js";

export function render({ model }) {
  const pane = (name, label) => h(`section.${name}`, { "aria-label": label }, model.get_child(name));
  const panes = { browser: pane("browser", "Store browser"), inspector: pane("inspector", "Encoding inspector") };
  const chosen = new Set();

  function show(name, visible) {
    panes[name].hidden = !visible;
    buttons[name].setAttribute("aria-pressed", String(visible));
  }

  const toggle = (name, side) =>
    iconButton(side, `Show or hide the ${name}`, () => {
      chosen.add(name);
      show(name, panes[name].hidden);
    });
  const buttons = { browser: toggle("browser", "left"), inspector: toggle("inspector", "right") };
  const middle = h("section.viewer", { "aria-label": "Array viewer" }, model.get_child("viewer"), h(".toggles", {}, buttons.browser, buttons.inspector));
  const element = root("page", panes.browser, middle, panes.inspector);

  // The picture comes first where there is little room, until the user says otherwise.
  new ResizeObserver(() => {
    for (const [name, least] of [["browser", 620], ["inspector", 900]]) {
      if (element.clientWidth && !chosen.has(name)) show(name, element.clientWidth >= least);
    }
  }).observe(element);
  followTheme(element);
  return element;
}
