// The series, profile or box below the picture, with its readout.
import { Canvas } from "./canvas.js";
import { control } from "./controls.js";
import { facts, fill, h, legend } from "./dom.js";
import { iconButton } from "./icons.js";

/** @import { Send } from "./controls.js" */
/** @import { Detail } from "./messages.js" */
/** @import { Point } from "./plot.js" */

/** @type {Record<string, [number, number]>} How far each key moves the cursor, as shares of the plot's sides. */
const MOVES = {
  ArrowLeft: [-0.02, 0],
  ArrowRight: [0.02, 0],
  ArrowDown: [0, -0.05],
  ArrowUp: [0, 0.05],
  Home: [-1, 0],
  End: [1, 0],
};

const COMPACT_PX = 300; // A narrower plot has no room for the titles of its axes.

export class DetailPanel {
  head = h(".detailHead");
  /** Where the keyboard's cursor is, as shares of the plot's sides. */
  cursor = { across: 0.5, up: 0.5 };

  /**
   * @param {Send} send
   * @param {(point: Point | null) => void} hover
   */
  constructor(send, hover) {
    this.send = send;
    this.hover = hover;
    this.canvas = new Canvas();
    const props = { tabindex: 0, role: "group", "aria-label": "The curves or the box's image; arrow keys read values" };
    // It covers the plot, which must not be panned or zoomed.
    this.cover = h(".cover", props);
    this.canvas.element.append(this.cover);
    this.element = h(".detail", {}, this.head, this.canvas.element);
    new ResizeObserver(() => this.canvas.setCompact(this.element.clientWidth < COMPACT_PX)).observe(this.element);
    this.cover.addEventListener("pointermove", (event) => {
      const found = this.canvas.plot?.locate(event);
      this.point(found?.isInside ? found.point : null);
    });
    for (const name of ["pointerleave", "blur"]) this.cover.addEventListener(name, () => this.point(null));
    this.cover.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {Point | null} point */
  point(point) {
    this.canvas.showCursor(point?.x ?? null, point && this.canvas.picture?.free === "both" ? point.y : null);
    this.hover(point);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [move, picture] = [MOVES[event.key], this.canvas.picture];
    if (!move || !picture) return;
    event.preventDefault();
    event.stopPropagation();
    const stride = event.shiftKey ? 0.1 : 1;
    /** @param {number} share */
    const inside = (share) => Math.min(Math.max(share, 1e-6), 1 - 1e-6);
    const [across, up] = [inside(this.cursor.across + move[0] * stride), inside(this.cursor.up + move[1] * stride)];
    this.cursor = { across, up };
    const { x, y } = picture;
    this.point({ x: x.start + across * (x.end - x.start), y: y.start + up * (y.end - y.start) });
  }

  /** @param {Detail | null | undefined} detail */
  show(detail) {
    const { title, drawn, legend: entries = [], facts: rows = [], notes = [], controls = [] } = detail ?? {};
    this.element.hidden = !title;
    this.element.classList.toggle("image", drawn?.free === "both");
    this.canvas.element.hidden = !drawn;
    const choices = controls.map((spec) => control(spec, this.send));
    const head = h("div", {}, h("b", {}, title), choices, legend(entries), notes.join(" "));
    const close = iconButton("close", "Close the series", () => this.send({ action: "close_detail" }));
    fill(this.head, h("div", {}, head, rows.length > 0 && facts(rows)), close);
    if (drawn) this.canvas.show(drawn);
  }
}
