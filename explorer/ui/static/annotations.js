// What is written on and beside a plot: its labels, its reference arrow, and its colour bar with an arrow at each end that clips.
import { svg } from "./dom.js";

/** @import { ColourBar, Label, Picture } from "./messages.js" */
/** @typedef {Record<"left" | "right" | "top" | "bottom", number>} Box In pixels from the plot's corner. */

const BAR_PX = 13;
const LETTER_PX = 6.4;
/** The room that a colour bar takes under a flat plot. */
export const BAR_BELOW_PX = 56;

/**
 * The room that a colour bar takes beside the plot.
 * @param {ColourBar} bar
 * @param {boolean} isCompact
 */
export function barWidth({ ticks }, isCompact) {
  const longest = Math.max(0, ...ticks.flatMap(([, text]) => text.split("\n").map((line) => line.length)));
  return Math.ceil(15 + BAR_PX + LETTER_PX * longest + (isCompact ? 0 : 20));
}

/**
 * @param {Label[]} labels
 * @param {Box} box
 * @param {number[]} ranges The positions at the left, the right, the bottom and the top.
 */
export function labelTexts(labels, { left, right, top, bottom }, [x0 = 0, x1 = 1, y0 = 0, y1 = 1]) {
  return labels.flatMap(({ x, y, text, side, angle }) => {
    const across = left + ((x - x0) / (x1 - x0)) * (right - left);
    const down = bottom - ((y - y0) / (y1 - y0)) * (bottom - top);
    const reach = side === "on" ? 0 : 12;
    if (across < left - reach || across > right + reach || down < top - reach || down > bottom + reach) return [];
    const transform = `translate(${across} ${down}) rotate(${(-180 * angle) / Math.PI})`;
    return [svg("text", { class: side, transform }, text)];
  });
}

/**
 * @param {ColourBar} bar
 * @param {Picture["palette"]} palette
 * @param {Box} box
 * @param {number} under How far below the plot its own labels reach.
 * @param {boolean} isCompact
 */
export function colourBar(bar, palette, box, under, isCompact) {
  const length = bar.below ? 0.7 * (box.right - box.left) : box.bottom - box.top;
  /**
   * @param {number} along
   * @param {number} across
   * @returns {[number, number]}
   */
  const at = (along, across) =>
    bar.below
      ? [(box.left + box.right - length) / 2 + along, box.bottom + under + 4 + across]
      : [box.right + 10 + across, box.bottom - along];
  /**
   * @param {string} fill
   * @param {Array<[number, number]>} corners
   */
  const shape = (fill, ...corners) => svg("polygon", { fill, points: corners.map((each) => at(...each)).join(" ") });

  const [low, high] = bar.ends;
  const tip = Math.min(BAR_PX, length / 8);
  const [start, end] = [low ? tip : 0, length - (high ? tip : 0)];
  const bands = palette.split(" ", bar.levels).map((colour, number) => {
    const from = start + ((end - start) * number) / bar.levels;
    const to = Math.min(end, from + (end - start) / bar.levels + 1); // It runs on under the next, to leave no seam.
    return shape(colour, [from, 0], [to, 0], [to, BAR_PX], [from, BAR_PX]);
  });
  let last = Number.NEGATIVE_INFINITY;
  const ticks = bar.ticks.flatMap(([share, text]) => {
    const along = start + share * (end - start);
    if (along - last < (bar.below ? LETTER_PX * text.length + 4 : 12)) return [];
    last = along;
    const [x, y] = at(along, BAR_PX + 4);
    return [svg("text", { x, y, class: bar.below ? "below" : "right" }, text.replace("\n", " "))];
  });
  const [x, y] = at(length / 2, bar.below ? BAR_PX + 27 : barWidth(bar, false) - 20);
  const place = { class: "quantity", transform: `translate(${x} ${y}) rotate(${bar.below ? 0 : -90})` };
  const arrows = [
    low && shape(low, [start + 0.5, 0], [0, BAR_PX / 2], [start + 0.5, BAR_PX]),
    high && shape(high, [end - 0.5, 0], [length, BAR_PX / 2], [end - 0.5, BAR_PX]),
  ];
  const name = !isCompact && svg("text", place, bar.label);
  return [svg("g", { class: "bands" }, bands), svg("g", { class: "arrows" }, arrows), svg("g", {}, ticks, name)];
}

/**
 * It stands under the plot's right end or, where there is no room for that, just inside it.
 * @param {NonNullable<Picture["reference"]>} reference
 * @param {Box} box
 * @param {boolean} isCompact
 */
export function referenceArrow([share, text], { left, right, bottom }, isCompact) {
  const [length, x, y] = [share * (right - left), right - LETTER_PX * text.length - 4, bottom + (isCompact ? -10 : 33)];
  const [back, side] = [0.27 * length, 0.13 * length];
  const d = `M${x - 5 - length} ${y}h${length}m${-back} ${-side}l${back} ${side}l${-back} ${side}`;
  const paper = { x: x - length - 8, y: y - 8, width: right - x + length + 8, height: 16 };
  return [svg("rect", paper), svg("path", { d }), svg("text", { x, y, class: "right" }, text)];
}
