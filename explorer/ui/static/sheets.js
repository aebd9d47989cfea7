// What the viewer shows besides pictures: a page of a table, a single value, a Keras model, a histogram.
import { facts, h, listening, svg, takeText } from "./dom.js";

/** @import { Send } from "./controls.js" */
/** @import { Drawn, KerasModel, Picture, SingleValue, TablePage, Weight } from "./messages.js" */

const FAINT_CELLS = new Set(["missing", "nan", "never written", "damaged"]);
const FILTER_HELP = "Such as > 5, 1..5, 2020-03, some text, or missing";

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
 * @param {Array<HTMLElement | null>} head Its rows.
 * @param {HTMLElement[][]} rows The cells of each row.
 */
function table(head, rows) {
  const body = rows.map((cells) => h("tr", {}, cells));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, body));
}

/**
 * A press sorts upwards, the next downwards, and the third not at all.
 * @param {TablePage} page
 * @param {number} column
 * @param {Send} send
 */
function sortingHeading({ columns, names, sort, start }, column, send) {
  const name = names[column] ?? "";
  const order = sort?.[0] !== name ? null : sort[1] ? "descending" : "ascending";
  const fields = { sort: order === "descending" ? null : name, descending: order === "ascending", page: [0, start[1]] };
  const arrow = order && h("span", { "aria-hidden": "true" }, order === "ascending" ? " ↑" : " ↓");
  const props = { "aria-label": `Sort by ${columns[column]}`, onclick: () => send({ action: "change", fields }) };
  return h("th", { scope: "col", "aria-sort": order }, h("button.sorting", props, columns[column], arrow));
}

/**
 * It is there while the view has a filter, even an empty one.
 * @param {TablePage} page
 * @param {Send} send
 */
function filterRow({ columns, names, filters, start }, send) {
  if (!filters.length) return null;
  const texts = new Map(filters);
  const cells = names.map((name, at) => {
    /** @param {Event} event */
    const onchange = (event) => {
      const changed = new Map([...texts].filter(([, text]) => text));
      changed.set(name, takeText(listening(event, HTMLInputElement)));
      send({ action: "change", fields: { filters: [...changed], page: [0, start[1]] } });
    };
    const label = `Filter ${columns[at]}`;
    const props = { type: "text", size: 8, value: texts.get(name) ?? "", "aria-label": label, title: FILTER_HELP };
    return h("td", {}, h("input", { ...props, onchange }));
  });
  return h("tr.filters", {}, h("th", { scope: "row" }, "filter"), cells);
}

/**
 * @param {TablePage} page
 * @param {Send} send
 */
function filterButton({ names, filters, start, shape, all_rows }, send) {
  const fields = filters.length ? { filters: null, page: [0, start[1]] } : { filters: [[names[0] ?? "", ""]] };
  const isFiltered = filters.some(([, text]) => text);
  const count = `${shape[0].toLocaleString("en")} of ${all_rows.toLocaleString("en")} rows match`;
  const props = { "aria-pressed": String(filters.length > 0), onclick: () => send({ action: "change", fields }) };
  return h(
    "span.pager",
    {},
    h("button", { ...props, "aria-label": "Filter" }, "Filter"),
    filters.length > 0 && h("span", { role: "status" }, isFiltered ? count : FILTER_HELP),
  );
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
  const headings = page.columns.map((_, column) => sortingHeading(page, column, send));
  const head = [h("tr", {}, h("th", { scope: "col" }, page.corner), headings), filterRow(page, send)];
  return [
    h(".scroll", { tabindex: 0 }, table(head, rows)),
    h(".pagers", {}, filterButton(page, send), pager(page, 0, send), pager(page, 1, send)),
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
  const headings = ["Layer", "Type", "Parameters", "Weights"].map((text) => h("th", { scope: "col" }, text));
  return h(
    ".scroll.model",
    { tabindex: 0 },
    facts([["Parameters", parameters], ...settings]),
    table([h("tr", {}, headings)], rows),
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
