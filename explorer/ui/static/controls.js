// Draws the controls that Python describes.
import { h } from "./dom.js";

export function control(spec, send) {
  const { label } = spec;
  const change = (fields) => send(spec.action ?? "change", { fields });
  switch (spec.type) {
    case "buttons": {
      const button = ([text, fields], at) =>
        h("button", { "aria-label": text, "aria-pressed": String(at === spec.chosen), onclick: () => change(fields) }, text);
      return h(".segmented", { role: "group", "aria-label": label }, spec.options.map(button));
    }
    case "select": {
      const options = spec.options.map(([text], at) => h("option", { selected: at === spec.chosen }, text));
      const select = h("select", { "aria-label": label, title: label, onchange: () => change(spec.options[select.selectedIndex][1]) }, options);
      select.selectedIndex = spec.chosen;
      return spec.bare ? select : h("label", {}, h("span", {}, label), select);
    }
    case "switch": {
      const box = h("input", { type: "checkbox", checked: spec.on, "aria-label": label, onchange: () => change({ [spec.field]: box.checked }) });
      return h("label.switch", { title: spec.about }, box, label);
    }
    case "pair": {
      const typed = () => send("pair", { field: spec.field, texts: inputs.map((input) => input.value) });
      const inputs = spec.values.map((value, at) =>
        h("input", { type: "text", value, placeholder: "auto", "aria-label": `${label}, ${at ? "second" : "first"}`, onchange: typed }),
      );
      return h("label", {}, h("span", {}, label), inputs);
    }
    case "file": {
      const input = h("input", { type: "file", accept: spec.accept, hidden: true, "aria-label": spec.label, onchange: () => upload(input, spec.action, send) });
      return h("button", { onclick: (event) => event.target === input || input.click() }, spec.label, input);
    }
    default:
      return h("button", { "aria-label": label, onclick: () => change(spec.change) }, label);
  }
}

const MOST_UPLOAD_BYTES = 6e6; // Jupyter's proxy drops a message over 10 MiB, and this one is base64.

function upload(input, action, send) {
  const [file] = input.files;
  if (!file) return;
  if (file.size > MOST_UPLOAD_BYTES) return send("too_large", { name: file.name, most: MOST_UPLOAD_BYTES });
  const reader = new FileReader();
  reader.onload = () => send(action, { name: file.name, data: reader.result.split(",")[1] ?? "" });
  reader.readAsDataURL(file);
  input.value = "";
}

// A button with a panel under it, which closes on Escape or on a press elsewhere.
export function menu(label, panel) {
  const element = h("details.menu", {}, h("summary", { role: "button", "aria-label": label }, label), panel);
  const pressed = (event) => event.composedPath().includes(element) || (element.open = false);
  element.addEventListener("toggle", () => document[element.open ? "addEventListener" : "removeEventListener"]("pointerdown", pressed, true));
  element.addEventListener("keydown", (event) => event.key === "Escape" && (element.open = false));
  return element;
}
