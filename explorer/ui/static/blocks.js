// Draws the blocks of the inspector's reports.
import { facts, h, legend, listening } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Block, FormBlock, FormField, GridBlock, InspectorAction, Item, TableBlock, Tile } from "./messages.js" */
/** @typedef {(action: InspectorAction) => void} Send */

/**
 * @param {Block} block
 * @param {Send} send
 * @returns {NonNullable<Child>}
 */
export function drawBlock(block, send) {
  switch (block.type) {
    case "text":
      return h("p", {}, block.text);
    case "facts":
      return facts(block.rows);
    case "button":
      return h("button", { "aria-label": block.label, onclick: () => send(block.message) }, block.label);
    case "table":
      return headedTable(block);
    case "items":
      return block.items.map((each) => item(each, send));
    case "form":
      return form(block, send);
    case "grid":
      return chunkMap(block);
    case "treemap":
      return h(".treemap", {}, ...block.tiles.map((each) => tile(each, send)));
  }
}

/**
 * Its first row and its first column are headings.
 * @param {TableBlock} block
 */
function headedTable({ head, rows }) {
  const lines = [head, ...rows].map((row, at) => {
    const cells = row.map((text, column) => h(at && column ? "td" : "th", {}, text));
    return h("tr", {}, cells);
  });
  return h("table", {}, lines);
}

/**
 * @param {Item} item
 * @param {Send} send
 */
function item({ title, text, code, mark = "plain", depth = 0, message }, send) {
  return h(
    `.item.${mark}`,
    { style: { marginLeft: `${10 * depth}px` } },
    message ? h("button.flat", { onclick: () => send(message) }, title) : h("b", {}, title),
    text && h("p", {}, text),
    code && h("code", {}, code),
  );
}

/**
 * @param {FormBlock} block
 * @param {Send} send
 */
function form({ action, fields, values, submit }, send) {
  const inputs = fields.map((field) => formInput(field, values[field.name]));
  const labels = fields.map(({ label }, at) => h("label", {}, h("span", {}, label), inputs[at]));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const entries = [...new FormData(listening(event, HTMLFormElement))];
    send({ action, values: Object.fromEntries(entries.map(([name, value]) => [name, String(value)])) });
  };
  return h("form", { onsubmit }, labels, h("button", { "aria-label": submit }, submit));
}

/**
 * @param {FormField} field
 * @param {string | undefined} value
 */
function formInput({ name, label, options, hint = "as it is" }, value) {
  if (!options) return h("input", { name, type: "text", "aria-label": label, value, placeholder: hint });
  const choices = options.map((text) => h("option", { value: text, selected: text === value }, text || hint));
  return h("select", { name, "aria-label": label }, choices);
}

/** @param {GridBlock} block */
function chunkMap({ codes, shape: [rows, columns], palette, legend: entries }) {
  const [width, height] = [Math.floor(512 / columns), Math.min(48, Math.floor(384 / rows))];
  const size = { width: columns * width, height: rows * height };
  const canvas = h("canvas.grid", { ...size, role: "img", "aria-label": "Chunk map" });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const colours = palette.split(" ");
  /** @param {number} side */
  const lessGap = (side) => side - Math.min(2, Math.floor(side / 4));
  for (const [at, code] of codes.entries()) {
    context.fillStyle = colours[code] ?? "transparent";
    context.fillRect((at % columns) * width, Math.floor(at / columns) * height, lessGap(width), lessGap(height));
  }
  return [canvas, h("p.keys", {}, legend(entries))];
}

/**
 * @param {Tile} tile
 * @param {Send} send
 */
function tile({ name, label, path, area, colour }, send) {
  const [left, top, width, height] = area.map((fraction) => `${100 * fraction}%`);
  const style = { left, top, width, height, background: colour };
  const hasRoom = area[2] > 0.14 && area[3] > 0.06;
  const onclick = () => path && send({ action: "select", path });
  return h("button", { style, title: label, "aria-label": label, disabled: !path, onclick }, hasRoom && name);
}
