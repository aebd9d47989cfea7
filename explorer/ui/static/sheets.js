// What the viewer shows besides pictures: a page of a table, a single value, a histogram.
import { facts, h, svg } from "./dom.js";

export function table({ corner, columns, labels, rows, start, step, shape }, change) {
  const pager = (axis, word) => {
    if (shape[axis] <= step[axis]) return null;
    const go = (at) => change({ page: start.map((each, number) => (number === axis ? Math.max(0, Math.min(shape[axis] - 1, at)) : each)) });
    const button = (text, label, at, disabled) => h("button", { "aria-label": `${label} ${word}`, disabled, onclick: () => go(at) }, text);
    const first = h("input", { type: "number", min: 0, value: start[axis], "aria-label": `First of the ${word}`, onchange: () => go(Math.round(first.valueAsNumber) || 0) });
    const stop = Math.min(shape[axis], start[axis] + step[axis]);
    return h(
      "span.pager",
      {},
      button("‹", "Previous", start[axis] - step[axis], !start[axis]),
      `${word} `,
      first,
      ` to ${(stop - 1).toLocaleString("en")} of ${shape[axis].toLocaleString("en")}`,
      button("›", "Next", stop, stop >= shape[axis]),
    );
  };
  const faint = new Set(["missing", "nan", "never written", "damaged"]);
  const line = (row, at) => h("tr", {}, h("th", { scope: "row" }, labels[at]), row.map((text) => h(faint.has(text) ? "td.faint" : "td", {}, text)));
  const head = h("thead", {}, h("tr", {}, [corner, ...columns].map((text) => h("th", { scope: "col" }, text))));
  return [h(".scroll", { tabindex: 0 }, h("table", {}, head, h("tbody", {}, rows.map(line)))), h(".pagers", {}, pager(0, "rows"), pager(1, "columns"))];
}

export function value({ text, units }) {
  return h(text.length > 60 || text.includes("\n") ? ".value.long" : ".value", {}, text, units && h("small", {}, ` ${units}`));
}

export function kerasModel({ settings, layers, parameters }, select) {
  const weight = ({ name, path, shape, counts, ends, flag }) =>
    h("button.flat.weight", { onclick: () => select(path) }, h("span", {}, name, h("small", {}, shape), flag && h("mark", {}, flag)), bars(counts, ends));
  const layer = ({ name, type, count, weights }) => h("tr", {}, h("td", {}, name), h("td", {}, type), h("td", {}, count), h("td", {}, weights.map(weight)));
  const head = h("thead", {}, h("tr", {}, ["Layer", "Type", "Parameters", "Weights"].map((text) => h("th", { scope: "col" }, text))));
  return h(".scroll.model", { tabindex: 0 }, facts([["Parameters", parameters], ...settings]), h("table", {}, head, h("tbody", {}, layers.map(layer))));
}

export function histogram({ counts, ends, facts: rows }) {
  return [bars(counts, ends), facts(rows)];
}

function bars(counts, ends) {
  // The square root keeps thin tails in sight.
  const most = Math.sqrt(Math.max(1, ...counts));
  const bar = (count, at) => {
    const height = count && Math.max(2, (100 * Math.sqrt(count)) / most);
    return svg("rect", { x: at, width: 0.9, y: 100 - height, height }, svg("title", {}, count.toLocaleString("en")));
  };
  const drawn = svg("svg", { viewBox: `0 0 ${counts.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Histogram" }, counts.map(bar));
  return counts.length > 0 && h(".histogram", {}, drawn, h("div", {}, ends.map((text) => h("span", {}, text))));
}
