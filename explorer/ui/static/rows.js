// A scrolling tree that holds only the rows in sight, and asks the server for the others.
import { h, icon } from "./dom.js";

const TALLEST_PX = 8e6; // Browsers cannot lay out much more.
const SPARE_ROWS = 12;

export class Rows {
  constructor(name, label, rowPx, send) {
    Object.assign(this, { name, rowPx, send, state: {}, cursor: 0, asked: "" });
    this.spacer = h(".spacer");
    this.element = h(
      `.rows.${name}`,
      { role: "tree", "aria-label": label, tabindex: 0, onscroll: () => this.draw(), onkeydown: (event) => this.press(event) },
      this.spacer,
    );
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  show(state) {
    this.state = state;
    this.asked = "";
    this.spacer.style.height = `${Math.min(TALLEST_PX, this.total * this.rowPx)}px`;
    if (Number.isInteger(state.reveal)) this.moveTo(state.reveal);
    else this.draw();
  }

  get total() {
    return this.state.total ?? 0;
  }

  // How many pixels of rows pass for each pixel of scrolling.
  get gearing() {
    const room = this.element.clientHeight;
    return this.total * this.rowPx > TALLEST_PX ? (this.total * this.rowPx - room) / (TALLEST_PX - room) : 1;
  }

  row(number) {
    return this.state.rows?.[number - this.state.start];
  }

  draw() {
    const { element, rowPx } = this;
    const top = element.scrollTop * this.gearing;
    const first = Math.floor(top / rowPx);
    const stop = Math.min(this.total, Math.ceil((top + element.clientHeight) / rowPx));
    const rows = [];
    for (let number = first; number < stop; number++) {
      if (this.row(number)) rows.push(this.line(this.row(number), number, element.scrollTop + number * rowPx - top));
    }
    this.spacer.replaceChildren(...(this.state.problem ? [h("p.problem", {}, this.state.problem)] : rows));
    element.setAttribute("aria-activedescendant", `${this.name}-${this.cursor}`);
    const wanted = `${first} ${stop}`;
    if (rows.length < stop - first && wanted !== this.asked) {
      this.asked = wanted;
      this.send("window", { tree: this.name, start: Math.max(0, first - SPARE_ROWS), stop: stop + 2 * SPARE_ROWS });
    }
  }

  line(row, number, top) {
    const twisty = h("span.twisty", {}, row.expandable && icon("chevron"));
    const props = {
      id: `${this.name}-${number}`,
      role: "treeitem",
      title: [row.key, row.about, row.detail].filter(Boolean).join("\n"),
      "aria-level": row.depth + 1,
      "aria-posinset": row.siblings && row.position + 1,
      "aria-setsize": row.siblings,
      "aria-selected": String(row.key === this.state.selected),
      "aria-expanded": row.expandable && String(row.expanded),
      style: { top: `${top}px`, height: `${this.rowPx}px`, paddingLeft: `${2 + 12 * Math.min(row.depth, 12)}px` },
      // A row can be redrawn between press and release, which would lose a click.
      onpointerdown: (event) => {
        if (event.button || event.pointerType === "touch") return;
        this.cursor = number;
        if (twisty.contains(event.target) && row.expandable) this.toggle(row, !row.expanded);
        else this.choose(row);
      },
      onclick: (event) => (event.pointerType === "touch" || !event.detail) && this.choose(row),
    };
    const name = h("span.name", {}, row.name, row.about && h("span.about", {}, row.about));
    const text = h("span.text", {}, name, row.detail && h("span.detail", {}, row.detail));
    return h(`.row.${row.kind}${number === this.cursor ? ".cursor" : ""}`, props, twisty, icon(row.kind), text);
  }

  toggle(row, expand) {
    this.send("toggle", { tree: this.name, key: row.key, position: row.position, expand });
  }

  choose(row) {
    if (row.expandable && (!row.expanded || row.kind === "folder" || row.key === this.state.selected)) this.toggle(row, !row.expanded);
    if (row.kind !== "folder") this.send("choose", { tree: this.name, key: row.key });
  }

  moveTo(number) {
    const { element, rowPx, gearing } = this;
    this.cursor = Math.max(0, Math.min(this.total - 1, number));
    const top = this.cursor * rowPx;
    if (!element.clientHeight) this.revealLater();
    else if (top < element.scrollTop * gearing) element.scrollTop = Math.floor(top / gearing);
    else if (top + rowPx > element.scrollTop * gearing + element.clientHeight) {
      element.scrollTop = Math.ceil((top + rowPx - element.clientHeight) / gearing);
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

  press(event) {
    const row = this.row(this.cursor);
    const page = Math.max(1, Math.floor(this.element.clientHeight / this.rowPx) - 1);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in moves) this.moveTo(this.cursor + moves[event.key]);
    else if (!row) return;
    else if (event.key === "Enter" || event.key === " ") this.choose(row);
    else if (event.key === "ArrowRight") row.expanded ? this.moveTo(this.cursor + 1) : row.expandable && this.toggle(row, true);
    else if (event.key === "ArrowLeft") row.expanded ? this.toggle(row, false) : row.parent >= 0 && this.moveTo(row.parent);
    else return;
    event.preventDefault();
  }
}
