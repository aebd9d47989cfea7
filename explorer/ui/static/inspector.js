import { facts, fill, followTheme, h, root, sender, watch } from "./dom.js";

export function render({ model }) {
  const send = sender(model);
  const closed = new Set();
  const heading = h("h2");
  const body = h(".body");
  const hidden = h("div");

  function section(title, ...content) {
    const toggled = (event) => (event.target.open ? closed.delete(title) : closed.add(title));
    return h("details", { open: !closed.has(title), ontoggle: toggled }, h("summary", {}, title), ...content);
  }

  watch(model, "details", ({ path, sections = [] }) => {
    heading.textContent = path ?? "";
    fill(body, sections.map(([title, rows]) => [section(title, facts(rows)), title === "Values" && hidden]));
  });
  watch(model, "hidden", ({ rows = [], status, offer }) => {
    const button = (label, action) => h("button", { "aria-label": label, onclick: () => send(action) }, label);
    const actions = h("p", {}, status && h("span", {}, status), offer && button("Count them", "count"), rows.length > 0 && button("Show raw values", "raw"));
    fill(hidden, (rows.length > 0 || status || offer) && section("Hidden cells", facts(rows), actions));
  });
  const element = root("inspector", heading, body);
  followTheme(element);
  send("ready");
  return element;
}
