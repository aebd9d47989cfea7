// What the viewer shows besides pictures: a page of a table, a single value, a Keras model, a histogram.
import { facts, h, listening, svg, takeText } from "./dom.js";

/** @import { Send } from "./controls.js" */
/** @import { Drawn, KerasModel, Picture, SingleValue, TablePage, Weight } from "./messages.js" */

const FAINT_CELLS = new Set(["missing", "nan", "never written", "damaged"]);

/**
 * @param {Exclude<Drawn, Picture>} drawn
 * @param {Send} send
 * @returns {HTMLElement | HTMLElement[]}
 */
export function drawSheet(drawn, send) {
  switch (drawn.type) {
    case "table":
      return tablePage(drawn, send);
    case "text":
      return singleValue(drawn);
    case "model":
      return kerasModel(drawn, send);
  }
}

/**
 * @param {string[]} headings
 * @param {HTMLElement[][]} rows The cells of each row.
 */
function table(headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  const body = rows.map((cells) => h("tr", {}, cells));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/**
 * @param {TablePage} page
 * @param {Send} send
 */
function tablePage(page, send) {
  const rows = page.rows.map((row, at) => [
    h("th", { scope: "row" }, page.labels[at]),
    ...row.map((text) => h(FAINT_CELLS.has(text) ? "td.faint" : "td", {}, text)),
  ]);
  return [
    h(".scroll", { tabindex: 0 }, table([page.corner, ...page.columns], rows)),
    h(".pagers", {}, pager(page, 0, send), pager(page, 1, send)),
  ];
}

/**
 * @param {TablePage} page
 * @param {0 | 1} axis
 * @param {Send} send
 */
function pager(page, axis, send) {
  const [start, step, length] = [page.start[axis], page.step[axis], page.shape[axis]];
  if (length <= step) return null;
  const word = axis ? "columns" : "rows";
  const stop = Math.min(length, start + step);

  /** @param {number} first */
  function go(first) {
    const corner = [...page.start];
    corner[axis] = Math.max(0, Math.min(length - 1, first));
    send({ action: "change", fields: { page: corner } });
  }

  /** @param {Event} event */
  const onchange = (event) => go(Math.round(Number(takeText(listening(event, HTMLInputElement)))));
  const input = h("input", { type: "number", min: 0, value: start, "aria-label": `First of the ${word}`, onchange });
  return h(
    "span.pager",
    {},
    h("button", { "aria-label": `Previous ${word}`, disabled: !start, onclick: () => go(start - step) }, "‹"),
    `${word} `,
    input,
    ` to ${(stop - 1).toLocaleString("en")} of ${length.toLocaleString("en")}`,
    h("button", { "aria-label": `Next ${word}`, disabled: stop >= length, onclick: () => go(stop) }, "›"),
  );
}

/** @param {SingleValue} value */
function singleValue({ text, units }) {
  const isLong = text.length > 60 || text.includes("\n");
  return h(isLong ? ".value.long" : ".value", {}, text, units && h("small", {}, ` ${units}`));
}

/**
 * @param {KerasModel} model
 * @param {Send} send
 */
function kerasModel({ settings, layers, parameters }, send) {
  /** @param {Weight} weight */
  const weightButton = ({ name, path, shape, counts, ends, flag }) =>
    h(
      "button.flat.weight",
      { onclick: () => send({ action: "select", path }) },
      h("span", {}, name, h("small", {}, shape), flag && h("mark", {}, flag)),
      histogram(counts, ends),
    );
  const rows = layers.map(({ name, type, count, weights }) =>
    [name, type, count, weights.map(weightButton)].map((content) => h("td", {}, content)),
  );
  return h(
    ".scroll.model",
    { tabindex: 0 },
    facts([["Parameters", parameters], ...settings]),
    table(["Layer", "Type", "Parameters", "Weights"], rows),
  );
}

/**
 * @param {number[]} counts
 * @param {string[]} ends The texts under its two ends.
 */
export function histogram(counts, ends) {
  if (!counts.length) return null;
  // The square root keeps thin tails in sight.
  const most = Math.sqrt(Math.max(1, ...counts));
  const bars = counts.map((count, at) => {
    const height = count && Math.max(2, (100 * Math.sqrt(count)) / most);
    return svg("rect", { x: at, width: 0.9, y: 100 - height, height }, svg("title", {}, count.toLocaleString("en")));
  });
  const box = { viewBox: `0 0 ${counts.length} 100`, preserveAspectRatio: "none" };
  const labels = ends.map((text) => h("span", {}, text));
  return h(
    ".histogram",
    {},
    svg("svg", { ...box, role: "img", "aria-label": "Histogram" }, bars),
    h("div", {}, labels),
  );
}
