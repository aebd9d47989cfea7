import { facts, fill, followTheme, h, legend, live, root, sender, watch } from "./dom.js";

const percent = (share) => `${100 * share}%`;

const BLOCKS = {
  text: ({ text }) => h("p", {}, text),
  facts: ({ rows }) => facts(rows),
  button: ({ label, message }, tell) => h("button", { "aria-label": label, onclick: () => tell(message) }, label),
  table: ({ head, rows }) => h("table", {}, [head, ...rows].map((row, at) => h("tr", {}, row.map((text, column) => h(at && column ? "td" : "th", {}, text))))),

  items: ({ items }, tell) =>
    items.map(({ title, text, code, mark = "plain", depth = 0, message }) =>
      h(
        `.item.${mark}`,
        { style: { marginLeft: `${10 * depth}px` } },
        message ? h("button.flat", { onclick: () => tell(message) }, title) : h("b", {}, title),
        text && h("p", {}, text),
        code && h("code", {}, code),
      ),
    ),

  form({ action, fields, values, submit }, tell) {
    const input = ({ name, label, options, hint }) =>
      options
        ? h("select", { name, "aria-label": label }, options.map((text) => h("option", { value: text, selected: text === values[name] }, text || "as it is")))
        : h("input", { name, type: "text", "aria-label": label, value: values[name], placeholder: hint ?? "as it is" });
    const onsubmit = (event) => {
      event.preventDefault();
      tell({ action, values: Object.fromEntries(new FormData(event.target)) });
    };
    return h("form", { onsubmit }, fields.map((field) => h("label", {}, h("span", {}, field.label), input(field))), h("button", { "aria-label": submit }, submit));
  },

  grid({ codes, shape: [rows, columns], palette, legend: entries }) {
    const [width, height] = [Math.floor(512 / columns), Math.min(48, Math.floor(384 / rows))];
    const canvas = h("canvas.grid", { width: columns * width, height: rows * height, role: "img", "aria-label": "Chunk map" });
    const [context, colours] = [canvas.getContext("2d"), palette.split(" ")];
    const inner = (side) => side - Math.min(2, Math.floor(side / 4));
    codes.forEach((code, at) => {
      context.fillStyle = colours[code];
      context.fillRect((at % columns) * width, Math.floor(at / columns) * height, inner(width), inner(height));
    });
    return [canvas, h("p.keys", {}, legend(entries))];
  },

  treemap({ tiles }, tell) {
    const tile = ({ name, label, path, area: [left, top, width, height], colour }) => {
      const style = { left: percent(left), top: percent(top), width: percent(width), height: percent(height), background: colour };
      const props = { style, title: label, "aria-label": label, disabled: !path, onclick: () => tell({ action: "select", path }) };
      return h("button", props, width > 0.14 && height > 0.06 && name);
    };
    return h(".treemap", {}, tiles.map(tile));
  },
};

export function render(context) {
  const model = live(context.model);
  const send = sender(model);
  const tell = (message) => model.send_msg(message);
  const [heading, tabs, body] = [h("h2"), h(".tabs", { role: "tablist" }), h(".body")];
  const sections = new Map();

  // A section that has not changed is left alone, with whatever is being typed in it.
  function section([title, blocks]) {
    const key = JSON.stringify(blocks);
    if (!sections.has(title)) sections.set(title, h("details", { open: true }, h("summary", {}, title), h("div")));
    const element = sections.get(title);
    if (element.key !== key) fill(element.lastChild, blocks.map((block) => BLOCKS[block.type](block, tell)));
    element.key = key;
    return element;
  }

  function show() {
    const { path, sections: fixed = [] } = model.details;
    const { tabs: names = [], tab = "Details", sections: panels = [] } = model.panels;
    const button = (name) => h("button.flat", { role: "tab", "aria-label": name, "aria-selected": String(name === tab), onclick: () => send("tab", { name }) }, name);
    heading.textContent = path ?? "";
    fill(tabs, path && names.map(button));
    const wanted = (tab === "Details" ? fixed.flatMap((each) => [each, ...(each[0] === "Values" ? panels : [])]) : panels).map(section);
    if (!wanted.length && path) fill(body, h("p", {}, tab === "Storage" ? "Choose a variable of a file." : "There is nothing to show."));
    else if (wanted.length !== body.children.length || wanted.some((each, at) => each !== body.children[at])) fill(body, wanted);
  }

  watch(model, "details", show);
  model.on("panels", show);
  const element = root("inspector", heading, tabs, body);
  followTheme(element);
  send("ready");
  return element;
}
