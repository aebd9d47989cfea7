// Helpers that every component uses. Text only ever enters the page as text nodes.

export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(props)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(3).filter((child) => child || child === 0);
}

// Replaces the children, and gives the focus back to whatever has the same label.
export function fill(element, ...children) {
  const focused = element.getRootNode().activeElement;
  const label = element.contains(focused) && focused.getAttribute("aria-label");
  element.replaceChildren(...present(children));
  if (label) [...element.querySelectorAll("[aria-label]")].find((each) => each.getAttribute("aria-label") === label)?.focus();
}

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
  left: "M2 3h12v10H2zM6 3v10",
  right: "M2 3h12v10H2zM10 3v10",
};

export function icon(name) {
  return svg("svg", { viewBox: "0 0 16 16", class: `icon ${name}-icon`, "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

export function iconButton(name, label, onclick, props = {}) {
  return h("button.flat", { "aria-label": label, title: label, onclick, ...props }, icon(name));
}

// The model, with the changes of state that come as messages. See `Component._param_change`.
export function live(model) {
  const [state, listeners] = [{}, []];
  model.on("msg:custom", (message) => {
    Object.assign(state, message.changes);
    for (const [event, callback] of listeners) {
      if (message.changes ? event in message.changes : event === "msg:custom") callback(message);
    }
  });
  state.on = (event, callback) => {
    listeners.push([event, callback]);
    if (event !== "msg:custom") model.on(event, callback);
  };
  return new Proxy(state, { get: (_, name) => (name in state ? state[name] : model[name]) });
}

// Calls `show` with a parameter's value now, and whenever it changes.
export function watch(model, name, show) {
  model.on(name, () => show(model[name]));
  show(model[name]);
}

export function sender(model) {
  return (action, rest = {}) => model.send_msg({ action, ...rest });
}

const DARK_SYSTEM = "(prefers-color-scheme: dark)";

// Follows JupyterLab's theme, and elsewhere the system's.
export function followTheme(element, changed = () => {}) {
  element.applyTheme = () => {
    const light = document.body.dataset.jpThemeLight;
    element.classList.toggle("dark", light ? light === "false" : window.matchMedia(DARK_SYSTEM).matches);
    changed();
  };
  onThemeChange(new WeakRef(element.applyTheme));
  element.applyTheme();
}

// Tabs and cells come and go in one long-lived page, so the listeners must hold nothing but the weak reference.
function onThemeChange(held) {
  const call = () => held.deref()?.();
  new MutationObserver(call).observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  window.matchMedia(DARK_SYSTEM).addEventListener("change", call);
}

// The element that a component fills. Keys typed in it are not a notebook's shortcuts.
export function root(name, ...children) {
  const element = h(`.root.${name}`, { "data-lm-suppress-shortcuts": "true" }, ...children);
  element.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
  return element;
}

export function facts(rows) {
  return h("dl.facts", {}, rows.map(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text))));
}

export function legend(entries) {
  return entries.map(([colour, text]) => h("span.key", {}, h("i", { style: { background: colour } }), text));
}
