// The series, profile or box below the picture, with its readout.
import { Canvas } from "./canvas.js";
import { control } from "./controls.js";
import { facts, fill, h, legend } from "./dom.js";
import { iconButton } from "./icons.js";
import { KeyCursor } from "./key_cursor.js";

/** @import { Send } from "./controls.js" */
/** @import { Detail } from "./messages.js" */
/** @import { Point } from "./plot.js" */

const COMPACT_PX = 300; // A narrower plot has no room for the titles of its axes.

export class DetailPanel {
  head = h(".detailHead");

  /**
   * @param {Send} send
   * @param {(point: Point | null) => void} hover
   */
  constructor(send, hover) {
    this.send = send;
    this.hover = hover;
    this.canvas = new Canvas();
    const props = { "aria-label": "The curves or the box's image; arrow keys read values" };
    // It covers the plot, which must not be panned or zoomed.
    this.cover = h(".cover", props);
    this.canvas.element.append(this.cover);
    this.element = h(".detail", {}, this.head, this.canvas.element);
    new ResizeObserver(() => this.canvas.setCompact(this.element.clientWidth < COMPACT_PX)).observe(this.element);
    this.cover.addEventListener("pointermove", (event) => {
      const found = this.canvas.plot?.locate(event);
      this.point(found?.isInside ? found.point : null);
    });
    this.cover.addEventListener("pointerleave", () => this.point(null));
    new KeyCursor(this.cover, { plot: () => this.canvas.picture && this.canvas.plot, hover });
  }

  /** @param {Point | null} point */
  point(point) {
    this.canvas.showCursor(point?.x ?? null, point && this.canvas.picture?.free === "both" ? point.y : null);
    this.hover(point);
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
