// The browser, the viewer and the inspector side by side.
import { Channel } from "./channel.js";
import { h, root } from "./dom.js";
import { iconButton } from "./icons.js";
import { holdersOf, isKeyFor, listenForKeys } from "./keys.js";
import { keepForReload, keptBeforeReload } from "./reloads.js";
import { followTheme } from "./theme.js";

/** @import { Model } from "./channel.js" */
/** @import { PageAction, PageState, ShowPanel } from "./messages.js" */

/**
 * A side panel and its button. Until the user presses that, the panel gives way to the picture on a narrow page.
 * @param {Model} model
 * @param {Channel<PageState, PageAction>} channel
 * @param {{ name: ShowPanel["name"], label: string, side: "left" | "right", leastPagePx: number }} options
 */
function sidePanel(model, channel, { name, label, side, leastPagePx }) {
  const paneMark = h("p.paneMark", { hidden: true });
  const element = h(`section.${name}`, { "aria-label": label }, model.get_child(name), paneMark);
  channel.watch(["pane"], ({ pane = null }) => {
    paneMark.hidden = pane === null;
    paneMark.textContent = pane === null ? "" : `For pane ${pane + 1}`;
  });
  let chosen = false;
  const button = iconButton(side, `Show or hide the ${name}`, () => {
    chosen = true;
    show(element.hidden);
    channel.send({ action: "panel", name, visible: !element.hidden });
  });
  channel.watch(["panels"], ({ panels }) => {
    if (panels?.[name] === undefined) return;
    chosen = true;
    show(panels[name]);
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

  return { element, button, fit, open: () => element.hidden && button.click() };
}

/**
 * Under Panel, what was kept goes back only now. standalone.js has sent it with the link.
 * @param {Channel<PageState, PageAction>} channel
 */
function keepAcrossReloads(channel) {
  channel.watch(["host"], ({ host, kept }) => {
    const before = host === "standalone" && !kept && keptBeforeReload();
    if (before) channel.send({ action: "restore", kept: before });
  });
  channel.watch(["kept"], ({ host, kept }) => host === "standalone" && kept && keepForReload(kept));
}

/**
 * The first match inside the element, through any shadow roots.
 * @param {Element | ShadowRoot} top
 * @param {string} selector
 * @returns {HTMLElement | undefined}
 */
function findDeep(top, selector) {
  for (const each of top.querySelectorAll("*")) {
    const found = each.matches(selector) ? each : each.shadowRoot && findDeep(each.shadowRoot, selector);
    if (found instanceof HTMLElement) return found;
  }
}

/** @param {{ model: Model }} context */
export function render({ model }) {
  /** @type {Channel<PageState, PageAction>} */
  const channel = new Channel(model);
  keepAcrossReloads(channel);
  const left = sidePanel(model, channel, { name: "browser", label: "Store browser", side: "left", leastPagePx: 620 });
  const right = sidePanel(model, channel, {
    name: "inspector",
    label: "Encoding inspector",
    side: "right",
    leastPagePx: 900,
  });
  const toggles = h(".toggles", {}, left.button, right.button);
  const middle = h("section.viewer", { "aria-label": "Array viewer" }, model.get_child("viewer"), toggles);
  const element = root("page", left.element, middle, right.element);
  listenForKeys(element, (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || !isKeyFor(event, element, holdersOf(element))) return;
    event.preventDefault();
    left.open();
    findDeep(left.element, "input[type=search]")?.focus();
  });
  new ResizeObserver(() => {
    left.fit(element.clientWidth);
    right.fit(element.clientWidth);
  }).observe(element);
  channel.watch(["host"], ({ host }) => host === "standalone" && element.setAttribute("role", "main"));
  followTheme(element);
  return element;
}
