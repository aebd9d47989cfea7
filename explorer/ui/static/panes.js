// The panes: each is a picture or a sheet, under a heading if there are several.
import { Canvas } from "./canvas.js";
import { fill, fillIfChanged, h } from "./dom.js";
import { iconButton } from "./icons.js";
import { drawSheet } from "./sheets.js";

/** @import { Send } from "./controls.js" */
/** @import { Cursor, DragMode, Frame, PaneFrame, Strokes } from "./messages.js" */
/** @import { Point } from "./plot.js" */

const MOST_PANES = 4;
const RESIZE_REST_MS = 120;
/** A pane that is smaller than this leaves out the titles of its axes. */
const ROOMY_PX = { several: { width: 480, height: 260 }, alone: { width: 320, height: 0 } };

class PaneBox {
  /** @type {PaneFrame} */
  frame = {};
  name = h("span.name");
  caption = h("span.caption");
  value = h("b");
  warning = h("p.warning", { role: "status" });
  sheet = h(".sheet");
  isOneOfSeveral = false;
  /** Whether the press that is under way made it active, in which case it pins no cell. */
  wasJustChosen = false;
  resizeTimer = 0;

  /**
   * @param {number} number From 0.
   * @param {Panes} panes
   */
  constructor(number, panes) {
    const { send } = panes;
    this.number = number;
    this.send = send;
    this.canvas = new Canvas({
      zoom: (area, gesture) => send({ action: "zoom", pane: number, area, gesture }),
      moved: () => panes.mirror(this),
      hover: (point) => panes.hover(point && { ...point, pane: number }),
      press: (point) => this.wasJustChosen || send({ action: "press", ...point }),
      click: (point) => this.wasJustChosen || send({ action: "pin", ...point }),
      drag: (mode, rectangle) => send({ action: "change", fields: { [mode]: rectangle } }),
    });
    const label = `Pane ${number + 1}`;
    const choose = { "aria-label": label, title: `Act on pane ${number + 1}`, onclick: () => panes.activate(number) };
    this.button = h("button.number", choose, String(number + 1));
    const close = iconButton("close", `Close pane ${number + 1}`, () => send({ action: "close_pane", pane: number }));
    this.head = h(".paneHead", {}, this.button, this.name, this.caption, this.value, close);
    this.body = h(".paneBody", {}, this.canvas.element, this.sheet, this.warning);
    this.element = h(".pane", { hidden: number > 0 }, this.head, this.body);
    /** @param {PointerEvent} event */
    const pressed = (event) => {
      this.wasJustChosen = !event.composedPath().includes(close) && panes.activate(number);
    };
    this.element.addEventListener("pointerdown", pressed, true);
    this.canvas.room.setAttribute("aria-label", number ? `Picture ${number + 1}` : "Picture");
    this.canvas.room.setAttribute("aria-description", "Arrow keys read values, and ? lists the other keys");
    /** @param {KeyboardEvent} event */
    const keyPressed = ({ key }) => {
      this.wasJustChosen = false;
      if (key === "Enter" || key === " ") panes.activate(number);
    };
    this.canvas.room.addEventListener("keydown", keyPressed, true);
    this.sheet.addEventListener("focusin", () => panes.activate(number));
    new ResizeObserver(() => {
      panes.embed();
      this.resized();
    }).observe(this.body);
  }

  resized() {
    const { clientWidth, clientHeight } = this.body;
    if (!clientWidth) return;
    const roomy = ROOMY_PX[this.isOneOfSeveral ? "several" : "alone"];
    this.canvas.setCompact(clientWidth < roomy.width || clientHeight < roomy.height);
    const [width, height] = this.canvas.innerSize(this.body, true);
    clearTimeout(this.resizeTimer);
    const report = () =>
      this.send({ action: "resize", pane: this.number, width, height, density: window.devicePixelRatio });
    this.resizeTimer = setTimeout(report, this.resizeTimer ? RESIZE_REST_MS : 0);
  }

  /**
   * @param {PaneFrame} frame
   * @param {Strokes | undefined} backdrop
   * @param {{ isActive: boolean, isOneOfSeveral: boolean }} standing
   */
  show(frame, backdrop, { isActive, isOneOfSeveral }) {
    const { drawn, zoom, layout, problem, title = "", caption = "" } = frame;
    const isNew = frame.serial !== this.frame.serial || !drawn;
    this.frame = frame;
    this.isOneOfSeveral = isOneOfSeveral;
    this.element.classList.toggle("active", isActive);
    this.button.setAttribute("aria-pressed", String(isActive));
    this.head.hidden = !(isOneOfSeveral || title);
    fillIfChanged(this.name, title, () => title);
    fillIfChanged(this.caption, caption, () => caption);
    this.head.title = [title, caption].filter(Boolean).join(", ");
    // The active pane's notes stand above all the panes.
    const warnings = [frame.lacking, ...(isActive ? [] : (frame.notes ?? []))].filter(Boolean).join(" ");
    fillIfChanged(this.warning, warnings, () => warnings);
    if (!isNew) return;
    const picture = drawn?.type === "picture" && !problem ? drawn : null;
    this.sheet.hidden = Boolean(picture);
    this.canvas.element.hidden = !picture;
    if (picture) this.canvas.show(picture, { backdrop, zoom, layout });
    fill(this.sheet, this.sheetFor(frame));
  }

  /**
   * What stands in the picture's place.
   * @param {PaneFrame} frame
   */
  sheetFor({ drawn, problem, hint }) {
    if (problem) return h("p.problem", { role: "alert" }, problem);
    if (!drawn) return h("p.hint", {}, hint || "Opening…");
    return drawn.type !== "picture" && drawSheet(drawn, this.send);
  }

  /** @param {Cursor | undefined} cursor */
  showCursor(cursor) {
    fillIfChanged(this.value, cursor?.value ?? "", () => cursor?.value);
    this.canvas.showCursor(cursor?.x ?? null, cursor?.y ?? null);
  }
}

export class Panes {
  element = h(".panes");
  active = 0;
  count = 1;
  isZoomLinked = false;
  /** @type {string | undefined} The plot that each canvas embeds. */
  template;

  /**
   * @param {Send} send
   * @param {(position: (Point & { pane: number }) | null) => void} hover
   */
  constructor(send, hover) {
    this.send = send;
    this.hover = hover;
    this.boxes = Array.from({ length: MOST_PANES }, (_, number) => new PaneBox(number, this));
    this.canvases = this.boxes.map((box) => box.canvas);
    fill(
      this.element,
      this.boxes.map((box) => box.element),
    );
  }

  /**
   * Returns whether that is a change.
   * @param {number} pane
   */
  activate(pane) {
    if (pane === this.active || pane >= this.count) return false;
    this.active = pane;
    this.send({ action: "activate", pane });
    return true;
  }

  /** The first plot is embedded unasked, so that it is ready for a slow picture. The others wait for theirs. */
  embed() {
    if (!this.template || !this.element.isConnected) return;
    for (const [number, canvas] of this.canvases.entries()) {
      if (canvas.picture || !number) canvas.embed(this.template);
    }
  }

  /**
   * @param {Frame} frame
   * @param {Strokes[]} backdrops
   */
  show({ panes = [{}], active = 0, linked = [] }, backdrops) {
    const countHasChanged = panes.length !== this.count;
    this.active = active;
    this.count = panes.length;
    this.isZoomLinked = linked.includes("zoom");
    this.element.dataset.count = String(panes.length);
    for (const [number, box] of this.boxes.entries()) {
      const frame = panes[number];
      box.element.hidden = !frame;
      if (frame) box.show(frame, backdrops[number], { isActive: number === active, isOneOfSeveral: panes.length > 1 });
    }
    // A box may keep its size and yet show another pane, which must learn it.
    for (const box of countHasChanged ? this.boxes : []) box.resized();
  }

  /**
   * Panes with the same axes move along during a drag. The others follow when it rests.
   * @param {PaneBox} moved
   */
  mirror(moved) {
    for (const box of this.isZoomLinked ? this.boxes.slice(0, this.count) : []) {
      if (box.frame.plane === moved.frame.plane && moved.canvas.picture?.free === "both")
        box.canvas.mirror(moved.canvas);
    }
  }

  /** @param {Cursor[]} cursors */
  showCursors(cursors) {
    for (const box of this.boxes) box.showCursor(cursors.find(({ pane }) => pane === box.number));
  }

  /** @param {DragMode} mode */
  setMode(mode) {
    for (const canvas of this.canvases) canvas.mode = mode;
  }
}
