// A place for a picture. It embeds a plot when one is needed, and keeps the user's zoom and Python's in step.
import { BAR_BELOW_PX } from "./annotations.js";
import { h, svg } from "./dom.js";
import { KeyCursor } from "./key_cursor.js";
import { BORDERS_PX, bordersOf, Plot } from "./plot.js";
import { followPointer } from "./pointer.js";
import { RasterLayer } from "./raster.js";

/** @import { DragMode, Picture, Rectangle, Strokes } from "./messages.js" */
/** @import { Point } from "./plot.js" */
/** @import { PointerTarget } from "./pointer.js" */

/**
 * @typedef {object} Gestures
 * @property {(rectangle: Rectangle | null, gesture: number) => void} [zoom] Null stands for the whole picture.
 * @property {() => void} [moved]
 * @property {(point: Point | null) => void} [hover]
 * @property {(point: Point) => void} [press] The pointer is down on a picture with a cross-hair.
 * @property {(point: Point & { gesture?: number }) => void} [click]
 * @property {(mode: "line" | "box", rectangle: Rectangle) => void} [drag]
 */

/**
 * @typedef {object} PictureContext
 * @property {Strokes | null} [backdrop]
 * @property {Rectangle | null} [zoom] The zoom that the picture was drawn for.
 * @property {string} [layout] A text that changes whenever the axes come to mean something else.
 */

const ZOOM_REST_MS = 90;
const PICTURE_WAIT_MS = 80; // A picture that takes longer leaves time to build the plot.
const HANDLE_PX = 12;
const HANDLE_WAIT_MS = 300; // A move within one cell, or between the planes, brings no new frame.
const WHEEL_REST_MS = 600; // Turns of the wheel that are closer together are one step of undo.

export class Canvas {
  raster = new RasterLayer();
  holder = h(".holder", {}, this.raster.element);
  cursor = svg("svg", { class: "cursor", "aria-hidden": "true" });
  room = h(".room", {}, this.holder, this.cursor);
  element = h(".canvas", {}, this.room);
  /** @type {DragMode} */
  mode = "pan";
  /** @type {Plot | undefined} */
  plot;
  /** @type {Picture | undefined} */
  picture;
  /** @type {PictureContext} */
  context = {};
  /** @type {string | undefined} The layout whose ranges are on screen. */
  layout;
  /** @type {string | undefined} The JSON of a zoom that was asked for and has not been drawn yet. */
  awaitedZoom;
  /** It runs while the user is panning or zooming. */
  restTimer = 0;
  /** It runs while a move of a handle waits for its frame. */
  handleTimer = 0;
  /** @type {Point | null} The move to send after that one. */
  nextHandle = null;
  embedding = false;
  isCompact = false;
  /** It changes with each press, and when the wheel starts to turn. */
  gesture = Math.random();
  lastWheelTime = 0;

  /** @param {Gestures} on */
  constructor(on = {}) {
    this.on = on;
    new ResizeObserver(() => {
      this.keepAspect();
      this.paintWithoutPlot();
    }).observe(this.room);
    const beginGesture = () => {
      this.gesture = Math.random();
    };
    /** @param {WheelEvent} event */
    const wheelTurned = ({ timeStamp }) => {
      if (timeStamp - this.lastWheelTime > WHEEL_REST_MS) beginGesture();
      this.lastWheelTime = timeStamp;
    };
    this.room.addEventListener("pointerdown", beginGesture, true);
    this.room.addEventListener("wheel", wheelTurned, { capture: true, passive: true });
    /** @type {PointerTarget} */
    const target = {
      mode: () => this.mode,
      locate: (event) => this.picture && this.plot?.locate(event),
      hover: (point) => on.hover?.(point),
      press: (point) => this.picture?.handles.length && on.press?.(point),
      click: (point) => on.click?.(point),
      isOnHandle: (point) => this.isOnHandle(point),
      moveHandle: (point) => {
        this.nextHandle = point;
        if (!this.handleTimer) this.sendHandle();
      },
      drag: (mode, from, to) => this.dragged(mode, from, to),
    };
    followPointer(this.room, target);
    if (!on.zoom) return;
    this.room.addEventListener("keydown", (event) => event.repeat || beginGesture(), true);
    const tools = { ...target, showAll: () => this.jumpTo(null) };
    new KeyCursor(this.room, { plot: () => this.picture && this.plot, hover: target.hover, tools });
  }

  /**
   * Building the plot holds the page up, so the first picture's pixels reach the screen before that.
   * @param {string} template
   */
  async embed(template) {
    if (this.embedding) return;
    this.embedding = true;
    if (!this.picture) await new Promise((resolve) => setTimeout(resolve, PICTURE_WAIT_MS));
    await new Promise(requestAnimationFrame);
    // If it comes back to the page, the change of its size brings another call.
    this.embedding = this.holder.isConnected;
    if (!this.embedding) return;
    await new Promise((resolve) => setTimeout(resolve));
    this.plot = await Plot.embed(template, this.holder, this.raster, () => this.moved());
    this.applyTheme();
    if (this.picture) this.show(this.picture, this.context);
  }

  /**
   * @param {Picture} picture
   * @param {PictureContext} context
   */
  show(picture, context = {}) {
    const before = this.picture;
    this.picture = picture;
    this.context = context;
    if (this.handleTimer) this.sendHandle();
    // Measuring the room makes the browser lay the page out, which most frames can do without.
    if (!before || picture.aspect !== before.aspect || picture.bar?.below !== before.bar?.below) this.keepAspect();
    this.paintWithoutPlot();
    if (!this.plot) return;
    this.plot.isCompact = this.isCompact;
    // While the user is ahead of Python, their ranges stand.
    const isBehind = this.awaitedZoom !== undefined && this.awaitedZoom !== JSON.stringify(context.zoom ?? null);
    const keepsRanges = context.layout === this.layout && (this.restTimer || isBehind);
    this.plot.draw(picture, context.backdrop, !keepsRanges);
    if (keepsRanges) return;
    this.layout = context.layout;
    this.awaitedZoom = undefined;
  }

  /** Until there is a plot, the raster lies where the axes are likely to be. */
  paintWithoutPlot() {
    if (this.plot || !this.picture) return;
    const [{ x, y }, { clientWidth: width, clientHeight: height }] = [this.picture, this.holder];
    const { left, right, top, bottom } = bordersOf(this.picture, this.isCompact);
    if (width <= left + right || height <= top + bottom) return;
    this.raster.set(this.picture);
    const box = { left, top, right: width - right, bottom: height - bottom };
    this.raster.paint({ width, height }, box, [x.start, x.end, y.start, y.end]);
  }

  /** @param {boolean} isCompact */
  setCompact(isCompact) {
    if (isCompact === this.isCompact) return;
    this.isCompact = isCompact;
    this.keepAspect();
    if (this.picture) this.show(this.picture, this.context);
  }

  /**
   * The width and height inside the axes of a plot that fills this element.
   * @param {HTMLElement} element
   * @param {boolean} hasColourBar
   * @returns {[number, number]}
   */
  innerSize(element, hasColourBar) {
    const { left, right, bar, top, bottom } = BORDERS_PX[this.isCompact ? "compact" : "usual"];
    return [element.clientWidth - left - (hasColourBar ? bar : right), element.clientHeight - top - bottom];
  }

  /**
   * Marks the place that the pointer is at in another pane, with a line for each side that is known.
   * @param {number | null} x
   * @param {number | null} y
   */
  showCursor(x, y) {
    this.cursor.replaceChildren(...(this.plot && (x !== null || y !== null) ? this.plot.crossHair(x, y) : []));
  }

  /** @param {Point} point */
  isOnHandle(point) {
    const { plot, picture } = this;
    if (!plot || !picture) return false;
    /** @type {(side: "x" | "y", at: number) => number} */
    const apart = (side, at) => (plot.pixelOf(side, at) ?? Infinity) - (plot.pixelOf(side, point[side]) ?? 0);
    return picture.handles.some(([x, y]) => Math.hypot(apart("x", x), apart("y", y)) < HANDLE_PX);
  }

  /** Only one move is on its way at a time, or each would cancel the frame of the one before. */
  sendHandle() {
    const point = this.nextHandle;
    clearTimeout(this.handleTimer);
    this.nextHandle = null;
    this.handleTimer = point ? setTimeout(() => this.sendHandle(), HANDLE_WAIT_MS) : 0;
    if (point) this.on.click?.({ ...point, gesture: this.gesture });
  }

  /** Leaves margins where the picture must keep its shape. */
  keepAspect() {
    const aspect = this.picture?.aspect;
    const [width, height] = this.innerSize(this.room, Boolean(this.picture?.bar));
    const under = this.picture?.bar?.below ? BAR_BELOW_PX : 0;
    const spareWidth = aspect ? Math.max(0, width - height * aspect) : 0;
    const spareHeight = aspect ? Math.max(0, height - width / aspect - under) : 0;
    this.holder.style.inset = `${Math.round(spareHeight / 2)}px ${Math.round(spareWidth / 2)}px`;
  }

  applyTheme() {
    if (!this.plot?.figure.document) return; // The plot of a closed tab has lost its document.
    const style = getComputedStyle(this.element);
    /** @param {string} name */
    const colour = (name) => style.getPropertyValue(name).trim() || "#888888";
    this.plot.setColours(colour("--ink"), colour("--line"));
  }

  /**
   * Moves to where another canvas has moved, without asking for a frame.
   * @param {Canvas} other
   */
  mirror(other) {
    if (other.plot && other !== this) this.plot?.copyRanges(other.plot);
  }

  moved() {
    const { plot } = this;
    if (!plot || !this.picture) return;
    this.on.moved?.();
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => {
      this.restTimer = 0;
      this.zoomTo(plot.rectangle);
    }, ZOOM_REST_MS);
  }

  /**
   * Moves the pixels that are there at once, and asks for those that suit the new ranges.
   * @param {Rectangle | null} rectangle Null stands for the whole picture.
   */
  jumpTo(rectangle) {
    const target = rectangle ?? this.picture?.home;
    if (target) this.plot?.showRectangle(target);
    this.on.moved?.();
    this.zoomTo(rectangle);
  }

  /** @param {Rectangle | null} rectangle Null stands for the whole picture. */
  zoomTo(rectangle) {
    const zoom = rectangle && this.picture && !isHome(rectangle, this.picture) ? rectangle : null;
    this.awaitedZoom = JSON.stringify(zoom);
    this.on.zoom?.(zoom, zoom ? this.gesture : Math.random());
  }

  /**
   * @param {Exclude<DragMode, "pan">} mode
   * @param {Point} from
   * @param {Point} to
   */
  dragged(mode, from, to) {
    if (!this.plot || !this.picture) return;
    if (mode === "line") {
      this.on.drag?.(mode, [from.x, to.x, from.y, to.y]);
      return;
    }
    // Along an axis that cannot be zoomed, the rectangle spans all that is on screen.
    let [x0, x1, y0, y1] = this.plot.rectangle;
    if (this.picture.free !== "height") [x0, x1] = [Math.min(from.x, to.x), Math.max(from.x, to.x)];
    if (this.picture.free !== "width") [y0, y1] = [Math.min(from.y, to.y), Math.max(from.y, to.y)];
    if (x0 === x1 || y0 === y1) return;
    if (mode === "zoom") this.jumpTo([x0, x1, y0, y1]);
    else this.on.drag?.(mode, [x0, x1, y0, y1]);
  }
}

/**
 * Whether a rectangle shows all of the picture, along the axes that can be zoomed.
 * @param {Rectangle} rectangle
 * @param {Picture} picture
 */
function isHome([x0, x1, y0, y1], { home, free }) {
  if (!home) return false;
  const [left, right, bottom, top] = home;
  const wholeWidth = Math.max(Math.abs(x0 - left), Math.abs(x1 - right)) < 1e-4 * Math.abs(right - left);
  const wholeHeight = Math.max(Math.abs(y0 - bottom), Math.abs(y1 - top)) < 1e-4 * Math.abs(top - bottom);
  return (free === "height" || wholeWidth) && (free === "width" || wholeHeight);
}
