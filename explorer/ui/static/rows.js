// A scrolling tree that holds only the rows in sight, and asks Python for the others.
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Props } from "./dom.js" */
/** @import { BrowserAction, Row, TreeName, TreeWindow } from "./messages.js" */

const TALLEST_PX = 8e6; // Browsers cannot lay out much more.
const SPARE_ROWS = 12;

export class Rows {
  /** @type {TreeWindow} */
  state = {};
  /** The number of the row that the keyboard is on. */
  cursor = 0;
  /** The rows that were last asked for, so that they are asked for once. */
  asked = "";
  spacer = h(".spacer");

  /**
   * @param {TreeName} name
   * @param {string} label
   * @param {number} rowPx
   * @param {(action: BrowserAction) => void} send
   */
  constructor(name, label, rowPx, send) {
    this.name = name;
    this.rowPx = rowPx;
    this.send = send;
    this.element = h(`div.rows.${name}`, { role: "tree", "aria-label": label, tabindex: 0 }, this.spacer);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {TreeWindow} state */
  show(state) {
    this.state = state;
    this.asked = "";
    this.spacer.style.height = `${Math.min(TALLEST_PX, this.total * this.rowPx)}px`;
    if (typeof state.reveal === "number") this.moveTo(state.reveal);
    else this.draw();
  }

  get total() {
    return this.state.total ?? 0;
  }

  /** How many pixels of rows pass for each pixel of scrolling. */
  get scrollRatio() {
    const [visible, whole] = [this.element.clientHeight, this.total * this.rowPx];
    return whole > TALLEST_PX ? (whole - visible) / (TALLEST_PX - visible) : 1;
  }

  /** @param {number} number */
  row(number) {
    return this.state.rows?.[number - (this.state.start ?? 0)];
  }

  draw() {
    const { element, rowPx } = this;
    const top = element.scrollTop * this.scrollRatio;
    const first = Math.floor(top / rowPx);
    const stop = Math.min(this.total, Math.ceil((top + element.clientHeight) / rowPx));
    const lines = [];
    for (let number = first; number < stop; number++) {
      const row = this.row(number);
      if (row) lines.push(this.line(row, number, element.scrollTop + number * rowPx - top));
    }
    this.spacer.replaceChildren(...(this.state.problem ? [h("p.problem", {}, this.state.problem)] : lines));
    element.setAttribute("aria-activedescendant", `${this.name}-${this.cursor}`);
    const wanted = `${first} ${stop}`;
    if (lines.length < stop - first && wanted !== this.asked) {
      this.asked = wanted;
      const start = Math.max(0, first - SPARE_ROWS);
      this.send({ action: "window", tree: this.name, start, stop: stop + 2 * SPARE_ROWS });
    }
  }

  /**
   * @param {Row} row
   * @param {number} number
   * @param {number} topPx
   */
  line(row, number, topPx) {
    const { depth = 0, position = 0 } = row;
    const twisty = h("span.twisty", {}, row.expandable && icon("chevron"));
    /** @type {Props} */
    const props = {
      id: `${this.name}-${number}`,
      role: "treeitem",
      title: [row.key, row.about, row.detail].filter(Boolean).join("\n"),
      "aria-level": depth + 1,
      "aria-posinset": row.siblings && position + 1,
      "aria-setsize": row.siblings,
      "aria-selected": String(row.key === this.state.selected),
      "aria-expanded": row.expandable && String(row.expanded),
      style: { top: `${topPx}px`, height: `${this.rowPx}px`, paddingLeft: `${2 + 12 * Math.min(depth, 12)}px` },
      // A row can be redrawn between press and release, which would lose a click. A tap counts as a press too.
      onmousedown: (event) => {
        const isSecondOfDoubleClick = event.detail > 1;
        if (event.button || isSecondOfDoubleClick) return;
        this.cursor = number;
        if (row.expandable && event.composedPath().includes(twisty)) this.toggle(row, !row.expanded);
        else this.choose(row);
      },
      // A screen reader's click has no press before it.
      onclick: (event) => {
        if (!event.detail) this.choose(row);
      },
    };
    const name = h("span.name", {}, row.name, row.about && h("span.about", {}, row.about));
    const text = h("span.text", {}, name, row.detail && h("span.detail", {}, row.detail));
    return h(`.row.${row.kind}${number === this.cursor ? ".cursor" : ""}`, props, twisty, icon(row.kind), text);
  }

  /**
   * @param {Row} row
   * @param {boolean} expand
   */
  toggle({ key, position = 0 }, expand) {
    this.send({ action: "toggle", tree: this.name, key, position, expand });
  }

  /** @param {Row} row */
  choose(row) {
    const isFolder = row.kind === "folder";
    const collapses = isFolder || row.key === this.state.selected;
    if (row.expandable && (!row.expanded || collapses)) this.toggle(row, !row.expanded);
    if (!isFolder) this.send({ action: "choose", tree: this.name, key: row.key });
  }

  /**
   * Puts the cursor on a row, and scrolls it into sight.
   * @param {number} number
   */
  moveTo(number) {
    const { element, rowPx, scrollRatio } = this;
    this.cursor = Math.max(0, Math.min(this.total - 1, number));
    const top = this.cursor * rowPx;
    if (!element.clientHeight) this.revealLater();
    else if (top < element.scrollTop * scrollRatio) element.scrollTop = Math.floor(top / scrollRatio);
    else if (top + rowPx > element.scrollTop * scrollRatio + element.clientHeight) {
      element.scrollTop = Math.ceil((top + rowPx - element.clientHeight) / scrollRatio);
    }
    this.draw();
  }

  revealLater() {
    const observer = new ResizeObserver(() => {
      if (!this.element.clientHeight) return;
      observer.disconnect();
      this.moveTo(this.cursor);
    });
    observer.observe(this.element);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.max(1, Math.floor(this.element.clientHeight / this.rowPx) - 1);
    /** @type {Record<string, number>} */
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const [move, row] = [moves[event.key], this.row(this.cursor)];
    if (move) {
      this.moveTo(this.cursor + move);
    } else if (row && (event.key === "Enter" || event.key === " ")) {
      this.choose(row);
    } else if (row && event.key === "ArrowRight") {
      if (row.expanded) this.moveTo(this.cursor + 1);
      else if (row.expandable) this.toggle(row, true);
    } else if (row && event.key === "ArrowLeft") {
      const { parent = -1 } = row;
      if (row.expanded) this.toggle(row, false);
      else if (parent >= 0) this.moveTo(parent);
    } else {
      return;
    }
    event.preventDefault();
  }
}
