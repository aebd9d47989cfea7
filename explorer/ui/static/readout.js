// The line that tells the value under the pointer.
import { fill, h } from "./dom.js";

/** @import { Send } from "./controls.js" */
/** @import { Readout } from "./messages.js" */
/** @typedef {{ x: number, y: number, pane?: number }} Position Without a pane, it is below the picture. */

const HOVER_PATIENCE_MS = 300; // A slower answer is overtaken by the next position.

export class ReadoutLine {
  element = h(".readout", { role: "status" });
  /** @type {Position | null} */
  position = null;
  /** @type {{ position: Position, time: number } | null} The question that has not been answered yet. */
  asked = null;

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
  }

  /**
   * As with a slider's steps, only one position is on its way at a time.
   * @param {Position | null} position
   */
  hover(position) {
    if (!position) fill(this.element);
    if (!position && !this.position) return;
    this.position = position;
    if (position && this.asked && performance.now() - this.asked.time < HOVER_PATIENCE_MS) return;
    this.asked = position && { position, time: performance.now() };
    const isBelow = position && position.pane === undefined;
    this.send(isBelow ? { action: "hover_detail", x: position.x, y: position.y } : { action: "hover", ...position });
  }

  /** @param {Readout | null} readout */
  show(readout) {
    if (!this.position) return;
    const details = [readout?.place, readout?.index, readout?.remark].map((text) => text && h("span", {}, text));
    fill(this.element, readout?.value && [h("b", {}, readout.value), details]);
  }

  /** Asks about the pointer's new position, if it has moved meanwhile. */
  answered() {
    const hasMoved = this.asked && this.asked.position !== this.position;
    this.asked = null;
    if (hasMoved) this.hover(this.position);
  }
}
