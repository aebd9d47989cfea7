// A cursor that the keyboard moves over a plot. It does all that the pointer does.
import { svg } from "./dom.js";

/** @import { Plot, Point } from "./plot.js" */
/** @import { PointerTarget } from "./pointer.js" */

/**
 * @typedef {object} KeyTarget
 * @property {() => Plot | undefined} plot
 * @property {PointerTarget["hover"]} hover
 * @property {Pick<PointerTarget, "mode" | "click" | "drag"> & { showAll(): void }} [tools] Without them, it only reads.
 */

/** @type {Record<string, ["x" | "y", number]>} How far each key moves the cursor, as a share of the plot's side. */
const MOVES = {
  ArrowLeft: ["x", -0.02],
  ArrowRight: ["x", 0.02],
  ArrowDown: ["y", -0.04],
  ArrowUp: ["y", 0.04],
  Home: ["x", -1],
  End: ["x", 1],
};
/** @type {Record<string, number>} The share of each side that stays in view. */
const ZOOMS = { "+": 0.5, "=": 0.5, "-": 2 };
const PAN_SHARE = 0.1;

export class KeyCursor {
  element = svg("svg", { class: "cursor", "aria-hidden": "true" });
  /** Where it is, as shares of the plot's sides. */
  shares = { x: 0.5, y: 0.5 };
  /** @type {Point | null} Where a line, a box or a zoom was begun. */
  corner = null;

  /**
   * @param {HTMLElement} area It takes the focus, and the cursor is drawn in it.
   * @param {KeyTarget} target
   */
  constructor(area, target) {
    this.target = target;
    area.tabIndex = 0;
    area.setAttribute("role", "application");
    area.append(this.element);
    area.addEventListener("keydown", (event) => {
      const plot = target.plot();
      if (!plot || event.ctrlKey || event.metaKey || event.altKey || !this.press(event, plot)) return;
      event.preventDefault();
      event.stopPropagation();
    });
    for (const name of ["blur", "pointerdown"]) area.addEventListener(name, () => this.hide());
  }

  /**
   * Returns whether the key means something here.
   * @param {KeyboardEvent} event
   * @param {Plot} plot
   */
  press({ key, shiftKey }, plot) {
    const [move, zoom, { tools }] = [MOVES[key], ZOOMS[key], this.target];
    if (move) this.move(plot, move[0], shiftKey ? move[1] / 10 : move[1]);
    else if (!tools) return false;
    else if (zoom) for (const side of /** @type {const} */ (["x", "y"])) this.zoom(plot, side, zoom);
    else if (key === "0") tools.showAll();
    else if (key === "Enter" || key === " ") this.choose(plot.pointAt(this.shares), tools);
    else if (key === "Escape" && this.corner) this.corner = null;
    else return false;
    this.show(plot);
    return true;
  }

  /**
   * From the edge, a further step pans.
   * @param {Plot} plot
   * @param {"x" | "y"} side
   * @param {number} step
   */
  move(plot, side, step) {
    const before = this.shares[side];
    this.shares[side] = Math.min(Math.max(before + step, 1e-6), 1 - 1e-6);
    const pan = Math.sign(step) * PAN_SHARE;
    if (this.target.tools && this.shares[side] === before) plot.moveRange(side, pan, 1 + pan);
  }

  /**
   * @param {Plot} plot
   * @param {"x" | "y"} side
   * @param {number} kept
   */
  zoom(plot, side, kept) {
    const from = this.shares[side] * (1 - kept);
    plot.moveRange(side, from, from + kept);
  }

  /**
   * @param {Point} point
   * @param {NonNullable<KeyTarget["tools"]>} tools
   */
  choose(point, tools) {
    const [mode, corner] = [tools.mode(), this.corner];
    this.corner = mode === "pan" || corner ? null : point;
    if (mode === "pan") tools.click(point);
    else if (corner) tools.drag(mode, corner, point);
  }

  /** @param {Plot} plot */
  show(plot) {
    const point = plot.pointAt(this.shares);
    const points = this.corner ? [this.corner, point] : [point];
    const hasHeight = this.target.tools || plot.picture?.free === "both";
    this.element.replaceChildren(...points.flatMap(({ x, y }) => plot.crossHair(x, hasHeight ? y : null)));
    this.target.hover(point);
  }

  hide() {
    if (this.element.hasChildNodes()) this.target.hover(null);
    this.corner = null;
    this.element.replaceChildren();
  }
}
