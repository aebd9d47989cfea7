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

/** @type {WeakMap<Element, Array<[string, EventListener]>>} */
const listenersOf = new WeakMap();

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
  /** @type {Array<[string, EventListener]>} */
  const listeners = [];
  for (const [key, value] of Object.entries(props)) {
    if (key.startsWith("on")) listeners.push([key.slice(2), /** @type {EventListener} */ (value)]);
    else if (key === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(key, String(value));
  }
  if (listeners.length) setListeners(element, listeners);
  element.append(...flatten(children));
  return /** @type {ElementFor<Tag>} */ (element);
}

/**
 * @param {Element} element
 * @param {Array<[string, EventListener]>} listeners
 */
function setListeners(element, listeners) {
  for (const [type, listener] of listenersOf.get(element) ?? []) element.removeEventListener(type, listener);
  for (const [type, listener] of listeners) element.addEventListener(type, listener);
  listenersOf.set(element, listeners);
}

/**
 * The element that is listening. Listeners ask for it, because `fill` may have moved them to an older element.
 * @template {HTMLElement} T
 * @param {Event} event
 * @param {new () => T} _type
 */
export function listening(event, _type) {
  return /** @type {T} */ (event.currentTarget);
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
 * Sets the children. Those that are already there are not moved, so they keep the focus.
 * @param {Element} element
 * @param {Child[]} children
 */
export function place(element, ...children) {
  const nodes = flatten(children).map((each) => (typeof each === "string" ? new Text(each) : each));
  const wanted = new Set(nodes);
  for (const old of [...element.childNodes]) if (!wanted.has(old)) old.remove();
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
}

/**
 * Replaces the children, but never the control that has the focus, nor the fields that are filled in with it. Each of
 * those stays, with its caret and what was typed, and takes the part of the new one that has the same label.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const [focused, nodes] = [focusWithin(element), flatten(children)];
  if (!focused) {
    element.replaceChildren(...nodes);
    return;
  }
  const labelled = nodes.flatMap((node) =>
    node instanceof Element ? [node, ...node.querySelectorAll("[aria-label]")] : [],
  );
  const fields = (focused.closest("form") ?? focused.closest("label"))?.querySelectorAll("input, select") ?? [];
  /** @type {Map<Element, Element>} */
  const successors = new Map();
  for (const old of [focused, ...fields]) {
    const label = old.getAttribute("aria-label");
    const successor = label && labelled.find((each) => each.getAttribute("aria-label") === label);
    if (successor) successors.set(old, successor);
  }
  merge(element, nodes, successors);
  const successor = successors.get(focused);
  if (!focused.isConnected && successor instanceof HTMLElement) successor.focus();
}

/**
 * Places the nodes, except that an old element on the way to a kept control stands in for the new one.
 * @param {Element} parent
 * @param {Array<Node | string>} nodes
 * @param {Map<Element, Element>} successors
 */
function merge(parent, nodes, successors) {
  const merged = [...nodes];
  for (const [kept, successor] of successors) {
    const old = [...parent.children].find((child) => child.contains(kept));
    const fresh = merged.find((node) => node instanceof Element && node.contains(successor));
    if (!old || !(fresh instanceof Element) || old.tagName !== fresh.tagName || merged.includes(old)) continue;
    merged[merged.indexOf(fresh)] = old;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "value" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    setListeners(old, listenersOf.get(fresh) ?? []);
    if (old === kept) updateControl(old, fresh);
    else merge(old, [...fresh.childNodes], successors);
  }
  place(parent, merged);
}

/** @type {WeakMap<HTMLInputElement, string>} The key that was last pressed in each field. */
const lastKeys = new WeakMap();

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function updateControl(old, fresh) {
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    if (old.type === "checkbox") old.checked = fresh.checked;
    else updateField(old, fresh.value);
  } else if (old instanceof HTMLSelectElement && fresh instanceof HTMLSelectElement) {
    // A form's choice is the user's own until the form is sent.
    const value = old.form ? old.value : fresh.value;
    if (old.textContent !== fresh.textContent) old.replaceChildren(...fresh.childNodes);
    if (old.value !== value) old.value = value;
  } else if (!old.isEqualNode(fresh)) {
    old.replaceChildren(...fresh.childNodes);
  }
}

/**
 * Text that has not been sent stays. The field with the focus takes the value once it is left, or after Enter.
 * @param {HTMLInputElement} field
 * @param {string} value
 */
function updateField(field, value) {
  const update = () => {
    field.onblur = null;
    if (!isEdited(field) && field.value !== value) field.value = field.defaultValue = value;
  };
  if (focusWithin(field) && lastKeys.get(field) !== "Enter") field.onblur = update;
  else update();
}

/** @param {HTMLInputElement} field */
export function isEdited(field) {
  return field.value !== field.defaultValue;
}

/**
 * Gives a field's text for sending, after which `fill` may replace it.
 * @param {HTMLInputElement} field
 */
export function takeText(field) {
  field.onblur = null;
  field.defaultValue = field.value;
  return field.value;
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
    if (event.target instanceof HTMLInputElement) lastKeys.set(event.target, event.key);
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
