// Draws the viewer's controls, which Python describes.
import { h, isEdited, listening, takeText } from "./dom.js";

/** @import { Props } from "./dom.js" */
/** @import { Choice, Control, FileButton, Group, Pair, TextField, ViewerAction, ViewFields } from "./messages.js" */
/** @typedef {(action: ViewerAction) => void} Send */

const MOST_UPLOAD_BYTES = 6e6; // Jupyter's proxy drops a message over 10 MiB, and this one is base64.

/**
 * @param {Control} spec
 * @param {Send} send
 * @returns {HTMLElement}
 */
export function control(spec, send) {
  /** @param {ViewFields} fields */
  const change = (fields) => send({ action: "change", fields });
  switch (spec.type) {
    case "buttons":
      return buttonGroup(spec, change);
    case "select": {
      const select = dropDown(spec.label, spec.options, spec.chosen, change);
      return spec.bare ? select : h("label", {}, h("span", {}, spec.label), select);
    }
    case "switch":
      return checkbox(spec, (on) => change({ [spec.field]: on }));
    case "link":
      return checkbox(spec, (on) => send({ action: "link", name: spec.name, on }));
    case "commands": {
      /** @type {Array<[string, ViewerAction | null]>} */
      const options = [["choose…", null], ...spec.options];
      const select = dropDown(spec.label, options, 0, (action) => action && send(action));
      return h("label", {}, h("span", {}, spec.label), select);
    }
    case "pair":
      return numberPair(spec, send);
    case "text":
      return textField(spec, send);
    case "file":
      return fileButton(spec, send);
    case "button":
      return h(
        "button",
        { "aria-label": spec.label, onclick: (event) => sendFrom(event, spec.message, send) },
        spec.label,
      );
  }
}

/**
 * A search closes the menu that it was begun in, which would cover what it finds.
 * @param {Event} event
 * @param {ViewerAction} action
 * @param {Send} send
 */
function sendFrom(event, action, send) {
  const around = listening(event, HTMLElement).closest("details");
  send(action);
  if (around && (action.action === "locate" || (action.action === "text" && action.field === "find")))
    closeMenu(around);
}

/**
 * @param {Group[]} groups
 * @param {Send} send
 */
export function fieldsets(groups, send) {
  return groups.map(([name, specs]) =>
    h("fieldset", {}, h("legend", {}, name), ...specs.map((spec) => control(spec, send))),
  );
}

/**
 * @param {Choice} spec
 * @param {(fields: ViewFields) => void} change
 */
function buttonGroup({ label, options, chosen }, change) {
  const buttons = options.map(([text, fields], at) =>
    h("button", { "aria-label": text, "aria-pressed": String(at === chosen), onclick: () => change(fields) }, text),
  );
  return h(".segmented", { role: "group", "aria-label": label }, buttons);
}

/**
 * @template Value
 * @param {string} label
 * @param {Array<[string, Value]>} options
 * @param {number} chosen The position of an option, or -1 for none.
 * @param {(value: Value) => void} choose
 */
export function dropDown(label, options, chosen, choose) {
  const items = options.map(([text], at) => h("option", { selected: at === chosen }, text));
  /** @param {Event} event */
  const onchange = (event) => {
    const option = options[listening(event, HTMLSelectElement).selectedIndex];
    if (option) choose(option[1]);
  };
  const select = h("select", { "aria-label": label, title: label, onchange }, items);
  select.selectedIndex = chosen;
  return select;
}

/**
 * @param {{ label: string, about: string, on: boolean }} spec
 * @param {(on: boolean) => void} changed
 */
export function checkbox({ label, about, on }, changed) {
  /** @param {Event} event */
  const onchange = (event) => changed(listening(event, HTMLInputElement).checked);
  const box = h("input", { type: "checkbox", checked: on, "aria-label": label, onchange });
  return h("label.switch", { title: about }, box, label);
}

/**
 * The two are sent together, on Enter or when the focus leaves both, since one alone may not fit the other's old value.
 * @param {Pair} spec
 * @param {Send} send
 */
function numberPair({ label, field, values }, send) {
  const inputs = values.map((value, at) =>
    h("input", { type: "text", value, placeholder: "auto", "aria-label": `${label}, ${at ? "second" : "first"}` }),
  );
  /** @param {Event} event */
  const sendIfEdited = (event) => {
    const fields = [...listening(event, HTMLElement).querySelectorAll("input")];
    if (fields.some(isEdited)) send({ action: "pair", field, texts: fields.map(takeText) });
  };
  /** @type {Props} */
  const props = {
    onkeydown: (event) => event.key === "Enter" && sendIfEdited(event),
    onfocusout: (event) => {
      const next = event.relatedTarget;
      if (!(next instanceof Node && listening(event, HTMLElement).contains(next))) sendIfEdited(event);
    },
  };
  return h("label", props, h("span", {}, label), inputs);
}

/**
 * @param {TextField} spec
 * @param {Send} send
 */
function textField({ label, field, value, placeholder }, send) {
  /** @param {Event} event */
  const onchange = (event) =>
    sendFrom(event, { action: "text", field, text: takeText(listening(event, HTMLInputElement)) }, send);
  const input = h("input", { type: "text", value, placeholder, "aria-label": label, onchange });
  return h("label", {}, h("span", {}, label), input);
}

/**
 * @param {FileButton} spec
 * @param {Send} send
 */
function fileButton({ label, action, accept }, send) {
  const input = h("input", { type: "file", accept, hidden: true, "aria-label": label });
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    if (file) upload(file, action, send);
    input.value = ""; // The same file can then be chosen again.
  });
  const button = h("button", {}, label, input);
  button.addEventListener("click", (event) => {
    if (event.target !== input) input.click();
  });
  return button;
}

/**
 * @param {File} file
 * @param {FileButton["action"]} action
 * @param {Send} send
 */
function upload(file, action, send) {
  if (file.size > MOST_UPLOAD_BYTES) {
    send({ action: "too_large", name: file.name, most: MOST_UPLOAD_BYTES });
    return;
  }
  const reader = new FileReader();
  reader.onload = () => send({ action, name: file.name, data: String(reader.result).split(",")[1] ?? "" });
  reader.readAsDataURL(file);
}

/**
 * A button with a panel under it, which closes on Escape or on a press elsewhere.
 * @param {string} label
 * @param {HTMLElement} panel
 */
export function menu(label, panel) {
  const summary = h("summary", { role: "button", "aria-label": label, "aria-expanded": "false" }, label);
  const element = h("details.menu", { name: "menu" }, summary, panel); // Of those with one name, only one is open.
  /** @param {PointerEvent} event */
  const closeIfOutside = (event) => {
    if (!event.composedPath().includes(element)) element.open = false;
  };
  element.addEventListener("toggle", () => {
    summary.setAttribute("aria-expanded", String(element.open));
    if (element.open) document.addEventListener("pointerdown", closeIfOutside, true);
    else document.removeEventListener("pointerdown", closeIfOutside, true);
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeMenu(element);
  });
  return element;
}

/**
 * Its button takes the focus, which would otherwise be lost with the entry that had it.
 * @param {HTMLDetailsElement} element
 */
export function closeMenu(element) {
  element.open = false;
  element.querySelector("summary")?.focus();
}
