// Builds elements. Text only ever enters the page as text nodes.

/** @import { Facts, Legend } from "./messages.js" */

/** @typedef {Node | string | false | null | undefined | Children} Child A falsy child is left out. */
/** @typedef {{ readonly [at: number]: Child, readonly length: number }} Children */

/**
 * Attributes, `style`, and listeners such as `onclick`. An attribute that is false, null or undefined is left out.
 * @typedef {{ [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void }
 *   & { style?: Partial<CSSStyleDeclaration>, [attribute: string]: unknown }} Props
 */

/**
 * @template {string} Name
 * @typedef {Name extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Name] : HTMLElement} ElementNamed
 */
/**
 * @template {string} Tag
 * @typedef {ElementNamed<Tag extends `${infer Name}.${string}` ? Name : Tag>} ElementFor
 */

/**
 * @template {string} Tag
 * @param {Tag} tag A name and classes, as in "button.flat". With no name, the element is a div.
 * @param {Props} props
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(props)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), /** @type {EventListener} */ (value));
    else if (key === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(key, String(value));
  }
  element.append(...flatten(children));
  return /** @type {ElementFor<Tag>} */ (element);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...flatten(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {Array<Node | string>}
 */
function flatten(child) {
  if (!child) return [];
  return typeof child === "string" || child instanceof Node ? [child] : Array.from(child).flatMap(flatten);
}

/**
 * The focused element, if it is this one or inside it.
 * @param {Element} element
 */
export function focusWithin(element) {
  const top = element.getRootNode();
  const focused = top instanceof ShadowRoot || top instanceof Document ? top.activeElement : null;
  return element.contains(focused) ? focused : null;
}

/**
 * Replaces the children, and gives the focus back to the one that has the same label.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const label = focusWithin(element)?.getAttribute("aria-label");
  element.replaceChildren(...flatten(children));
  if (!label) return;
  const labelled = [...element.querySelectorAll("[aria-label]")];
  const successor = labelled.find((each) => each.getAttribute("aria-label") === label);
  if (successor instanceof HTMLElement) successor.focus();
}

/** @type {WeakMap<HTMLElement, string>} */
const filledFrom = new WeakMap();

/**
 * Fills the element only if `data` differs from last time, which keeps whatever is being typed or pressed in it.
 * @param {HTMLElement} element
 * @param {unknown} data
 * @param {() => Child} build
 */
export function fillIfChanged(element, data, build) {
  const text = JSON.stringify(data);
  if (filledFrom.get(element) !== text) fill(element, build());
  filledFrom.set(element, text);
}

/**
 * The element that a component fills. Keys typed in it are not a notebook's shortcuts.
 * @param {string} name
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function root(name, ...children) {
  const element = h(`div.root.${name}`, { "data-lm-suppress-shortcuts": "true" }, ...children);
  element.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
  });
  return element;
}

/** @param {Facts} rows */
export function facts(rows) {
  const entries = rows.map(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text)));
  return h("dl.facts", {}, entries);
}

/** @param {Legend} entries */
export function legend(entries) {
  return entries.map(([colour, text]) => h("span.key", {}, h("i", { style: { background: colour } }), text));
}
