// The encoding inspector: tabs of sections that fold.
import { drawBlock } from "./blocks.js";
import { Channel } from "./channel.js";
import { fill, fillIfChanged, h, place, root } from "./dom.js";
import { followTheme } from "./theme.js";

/** @import { Model } from "./channel.js" */
/** @import { InspectorAction, InspectorState, Section } from "./messages.js" */

/** @param {{ model: Model }} context */
export function render({ model }) {
  /** @type {Channel<InspectorState, InspectorAction>} */
  const channel = new Channel(model);
  const { send } = channel;
  const [heading, tabs, body] = [h("h2"), h(".tabs", { role: "tablist" }), h(".body")];
  /**
   * A section's element is kept, so that it stays folded or open.
   * @type {Map<string, { element: HTMLElement, content: HTMLElement }>}
   */
  const sections = new Map();

  /** @param {Section} section */
  function drawSection([title, blocks]) {
    const content = sections.get(title)?.content ?? h("div");
    const element = sections.get(title)?.element ?? h("details", { open: true }, h("summary", {}, title), content);
    sections.set(title, { element, content });
    fillIfChanged(content, blocks, () => blocks.map((block) => drawBlock(block, send)));
    return element;
  }

  /**
   * @param {string} name
   * @param {boolean} selected
   */
  function tabButton(name, selected) {
    const props = { role: "tab", "aria-label": name, "aria-selected": String(selected) };
    return h("button.flat", { ...props, onclick: () => send({ action: "tab", name }) }, name);
  }

  channel.watch(["details", "panels"], ({ details, panels }) => {
    const tab = panels?.tab ?? "Details";
    heading.textContent = details?.path ?? "";
    fill(tabs, details && panels?.tabs.map((name) => tabButton(name, name === tab)));
    // On the first tab, the reports stand among the node's own sections.
    const [reports, own] = [panels?.sections ?? [], details?.sections ?? []];
    const shown =
      tab === "Details" ? own.flatMap((each) => (each[0] === "Values" ? [each, ...reports] : [each])) : reports;
    const wanted = shown.map(drawSection);
    if (details && !wanted.length) {
      fill(body, h("p", {}, tab === "Storage" ? "Choose a variable of a file." : "There is nothing to show."));
    } else {
      place(body, wanted);
    }
  });
  const element = root("inspector", heading, tabs, body);
  followTheme(element);
  return element;
}
