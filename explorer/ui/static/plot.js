// One embedded copy of the plot that HoloViews composed. Lines and dots go straight into its data sources.
import { BAR_BELOW_PX, barWidth, colourBar, labelTexts, referenceArrow } from "./annotations.js";
import { svg } from "./dom.js";

/** @import { Axis, Columns, FigureView, Holder, LayerName, NamedModels, Range } from "./bokeh.js" */
/** @import { Dots, Picture, Rectangle, Ruler, Strokes } from "./messages.js" */
/** @import { RasterLayer } from "./raster.js" */
/** @typedef {{ x: number, y: number }} Point In the units of the plot's axes. */

/** The room around the axes. Compact ones have no titles. */
export const BORDERS_PX = {
  usual: { left: 66, right: 14, bar: 92, top: 8, bottom: 48 },
  compact: { left: 44, right: 14, bar: 62, top: 6, bottom: 22 },
};

/**
 * The least room around a picture's axes. Bokeh leaves more for long labels.
 * @param {Picture} picture
 * @param {boolean} isCompact
 */
export function bordersOf({ bar }, isCompact) {
  const { left, top, bottom, right, bar: beside } = BORDERS_PX[isCompact ? "compact" : "usual"];
  if (!bar) return { left, top, bottom, right };
  if (bar.below) return { left, top, bottom: bottom + BAR_BELOW_PX, right: beside };
  return { left, top, bottom, right: Math.max(beside, barWidth(bar, isCompact)) };
}

export class Plot {
  /** @type {Map<string, string>} The JSON of what `ifChanged` last applied. */
  applied = new Map();
  /** @type {Map<LayerName, Columns | null>} */
  layers = new Map();
  /** Whether Bokeh has changes to paint, with which the raster must appear. */
  awaitsBokeh = true;
  /** The theme's text colour. */
  ink = "";
  /** @type {Strokes | null | undefined} */
  backdrop;
  /** Whether it is this class that is setting the ranges, and not the user. */
  settingRanges = false;
  isCompact = false;
  /** @type {Picture | undefined} */
  picture;
  bar = svg("g", { class: "bar" });
  reference = svg("g", { class: "reference" });
  labels = svg("g", { class: "labels" });

  /**
   * @param {string} template
   * @param {Holder} holder
   * @param {RasterLayer} raster It lies under the plot.
   * @param {() => void} onMoved Called whenever the user pans or zooms.
   */
  static async embed(template, holder, raster, onMoved) {
    // `embed_item` would refuse a holder that Lab has taken off the page for a moment.
    const composed = Bokeh.require("document/document").Document.from_json(JSON.parse(template).doc);
    const [view] = await Bokeh.embed.add_document_standalone(composed, holder);
    if (!view) throw new Error("The plot's template holds no plot.");
    holder.view = view;
    const plot = new Plot(view, holder, raster, onMoved);
    holder.append(svg("svg", { class: "annotations" }, plot.bar, plot.labels, plot.reference));
    return plot;
  }

  /**
   * @param {FigureView} view
   * @param {Holder} holder
   * @param {RasterLayer} raster It lies under the plot.
   * @param {() => void} onMoved
   */
  constructor(view, holder, raster, onMoved) {
    this.holder = holder;
    this.raster = raster;
    this.view = view;
    this.figure = view.model;
    for (const { properties } of [this.figure.x_range, this.figure.y_range]) {
      for (const end of [properties.start, properties.end]) {
        end.change.connect(() => {
          this.awaitsBokeh = true;
          this.annotate();
          if (!this.settingRanges) onMoved();
        });
      }
    }
    const { inner_width: width, inner_height: height } = this.figure.properties;
    for (const side of [width, height]) side.change.connect(() => this.annotate());
    view.repainted.connect(() => {
      this.awaitsBokeh = false;
      this.paintRaster();
    });
    view.canvas_view.events_el.removeAttribute("tabindex"); // The element around the plot takes the keys.
  }

  /**
   * @template {keyof NamedModels} Name
   * @param {Name} name
   */
  named(name) {
    return this.figure.document.get_model_by_name(name);
  }

  get grids() {
    return this.figure.center.filter((each) => each.type === "Grid");
  }

  /** @returns {Rectangle} */
  get rectangle() {
    const { x_range: x, y_range: y } = this.figure;
    return [x.min, x.max, y.min, y.max];
  }

  /**
   * Runs `apply` only if the value differs from last time, since most changes make Bokeh lay the plot out again.
   * @param {string} key
   * @param {unknown} value
   * @param {() => void} apply
   */
  ifChanged(key, value, apply) {
    const text = JSON.stringify(value);
    if (this.applied.get(key) === text) return;
    this.applied.set(key, text);
    apply();
  }

  /**
   * Like `ifChanged`, for a change to one of Bokeh's models.
   * @param {string} key
   * @param {unknown} value
   * @param {() => void} apply
   */
  setModels(key, value, apply) {
    this.ifChanged(key, value, () => {
      this.awaitsBokeh = true;
      apply();
    });
  }

  /**
   * @param {Picture} picture
   * @param {Strokes | null | undefined} backdrop
   * @param {boolean} withRanges Without, the plot stays where the user has moved it.
   */
  draw(picture, backdrop, withRanges) {
    this.settingRanges = true;
    const { left, top, bottom, right } = bordersOf(picture, this.isCompact);
    const borders = { min_border_left: left, min_border_top: top, min_border_bottom: bottom, min_border_right: right };
    this.setModels("borders", borders, () => this.figure.setv(borders));
    this.raster.set(picture);
    if (backdrop !== this.backdrop) this.showStrokes("backdrop", backdrop);
    this.backdrop = backdrop;
    this.showStrokes("strokes", picture.strokes);
    this.showDots(picture.dots);
    this.showAxis("x", this.figure.below[0], picture.x);
    this.showAxis("y", this.figure.left[0], picture.y);
    this.setModels("free", picture.free, () => {
      this.named("pan").dimensions = this.named("wheel").dimensions = picture.free;
      for (const grid of this.grids) grid.visible = picture.free !== "both";
    });
    this.picture = picture;
    if (withRanges) this.showRanges(picture);
    this.annotate();
    this.settingRanges = false;
    if (this.awaitsBokeh) this.view.request_repaint();
    else this.paintRaster();
  }

  paintRaster() {
    const { x_range: x, y_range: y } = this.figure;
    this.raster.paint(this.view.bbox, this.view.frame.bbox, [x.start, x.end, y.start, y.end]);
  }

  /** Draws the labels and the colour bar where the plot now is. */
  annotate() {
    if (!this.picture) return;
    const { bar, palette, labels, reference } = this.picture;
    const { left, right, top, bottom } = this.view.frame.bbox;
    const { x_range: x, y_range: y } = this.figure;
    const [box, ranges] = [{ left, right, top, bottom }, [x.start, x.end, y.start, y.end]];
    const under = BORDERS_PX[this.isCompact ? "compact" : "usual"].bottom;
    this.ifChanged("bar", [bar, palette, box, under], () =>
      this.bar.replaceChildren(...(bar ? colourBar(bar, palette, box, under, this.isCompact) : [])),
    );
    this.ifChanged("reference", [reference, box], () =>
      this.reference.replaceChildren(...(reference ? referenceArrow(reference, box, this.isCompact) : [])),
    );
    this.ifChanged("labels", labels.length && [labels, box, ranges], () =>
      this.labels.replaceChildren(...labelTexts(labels, box, ranges)),
    );
  }

  /**
   * @param {LayerName} name
   * @param {Columns | null} data With none, the layer is hidden.
   */
  setData(name, data) {
    if (isSame(data, this.layers.get(name))) return;
    this.layers.set(name, data);
    this.awaitsBokeh = true;
    const renderer = this.named(name);
    renderer.visible = Boolean(data);
    if (data) renderer.data_source.data = data;
  }

  /**
   * @param {"backdrop" | "strokes"} name
   * @param {Strokes | null | undefined} strokes
   */
  showStrokes(name, strokes) {
    const colour = strokes?.colour.map((each) => (each === "ink" ? this.ink : each));
    this.setData(name, colour?.length ? { ...strokes, colour } : null);
  }

  /** @param {Dots[]} groups */
  showDots(groups) {
    const data = {
      x: groups.flatMap(({ x }) => Array.from(x)),
      y: groups.flatMap(({ y }) => Array.from(y)),
      colour: groups.flatMap(({ x, colour }) => Array.from(x, () => colour)),
      size: groups.flatMap(({ x, size }) => Array.from(x, () => size)),
    };
    this.setData("dots", data.x.length ? data : null);
  }

  /**
   * @param {"x" | "y"} name
   * @param {Axis} axis
   * @param {Ruler} ruler
   */
  showAxis(name, axis, { label, ticks }) {
    this.setModels(name, [label, ticks, this.isCompact], () => {
      axis.ticker.ticks = ticks.map(([at]) => at);
      axis.setv({
        axis_label: this.isCompact ? "" : label,
        major_label_overrides: new Map(ticks),
        visible: Boolean(label || ticks.length),
      });
    });
  }

  /**
   * Moves to the picture's ranges, and lets the user go no further out than its home.
   * @param {Picture} picture
   */
  showRanges(picture) {
    for (const name of /** @type {const} */ (["x", "y"])) {
      const { start, end } = picture[name];
      const range = this.figure[`${name}_range`];
      const home = (name === "x" ? picture.home?.slice(0, 2) : picture.home?.slice(2)) ?? [];
      const [low, high] = [Math.min(...home, start, end), Math.max(...home, start, end)];
      const finest = 1e-11 * Math.max(Math.abs(low), Math.abs(high));
      this.ifChanged(`${name} bounds`, [low, high], () => range.setv({ bounds: [low, high], min_interval: finest }));
      if (range.start !== start || range.end !== end) range.setv({ start, end, reset_start: start, reset_end: end });
    }
  }

  /**
   * Moves the sides that can move to a rectangle, and keeps their directions.
   * @param {Rectangle} rectangle
   */
  showRectangle([x0, x1, y0, y1]) {
    /** @type {(range: Range, one: number, other: number) => void} */
    const move = (range, one, other) =>
      range.setv(one < other === range.start < range.end ? { start: one, end: other } : { start: other, end: one });
    this.settingRanges = true;
    if (this.picture?.free !== "height") move(this.figure.x_range, x0, x1);
    if (this.picture?.free !== "width") move(this.figure.y_range, y0, y1);
    this.settingRanges = false;
  }

  /** @param {Plot} other */
  copyRanges(other) {
    this.settingRanges = true;
    for (const name of /** @type {const} */ (["x_range", "y_range"])) {
      const { start, end } = other.figure[name];
      this.figure[name].setv({ start, end });
    }
    this.settingRanges = false;
  }

  /**
   * @param {string} ink The colour of text.
   * @param {string} line The colour of rules.
   */
  setColours(ink, line) {
    this.ink = ink;
    for (const axis of [this.figure.below[0], this.figure.left[0]]) {
      axis.setv({
        axis_label_text_color: ink,
        major_label_text_color: ink,
        axis_line_color: line,
        major_tick_line_color: ink,
      });
    }
    for (const grid of this.grids) grid.setv({ grid_line_color: line, grid_line_alpha: 0.7 });
    this.showStrokes("backdrop", this.backdrop);
  }

  /**
   * Where a position along one side is, in pixels from the plot's corner; null if that is outside the axes.
   * @param {"x" | "y"} side
   * @param {number} position
   */
  pixelOf(side, position) {
    const { min, max } = this.figure[`${side}_range`];
    return position >= min && position <= max ? this.view.frame[`${side}_scale`].compute(position) : null;
  }

  /**
   * @param {Point} shares Of each side, from its start.
   * @returns {Point}
   */
  pointAt(shares) {
    const { x_range: x, y_range: y } = this.figure;
    return { x: x.start + shares.x * (x.end - x.start), y: y.start + shares.y * (y.end - y.start) };
  }

  /**
   * Pans or zooms one side as the user would, if that side can move. The ends are shares of the present range.
   * @param {"x" | "y"} side
   * @param {number} from
   * @param {number} to
   */
  moveRange(side, from, to) {
    if (!this.picture || this.picture.free === (side === "x" ? "height" : "width")) return;
    const range = this.figure[`${side}_range`];
    const [low, high] = range.bounds;
    const length = Math.min(Math.max((range.max - range.min) * (to - from), range.min_interval), high - low);
    const middle = range.start + ((range.end - range.start) * (from + to)) / 2;
    const least = Math.min(Math.max(middle - length / 2, low), high - length);
    const isRising = range.start < range.end;
    range.setv({ start: isRising ? least : least + length, end: isRising ? least + length : least });
  }

  /**
   * A line for each side that is known, in pixels from the corner of the element that the plot is placed in.
   * @param {number | null} x
   * @param {number | null} y
   */
  crossHair(x, y) {
    const { left, right, top, bottom } = this.view.frame.bbox;
    const [across, down] = [x === null ? null : this.pixelOf("x", x), y === null ? null : this.pixelOf("y", y)];
    const d = [across !== null && `M${across} ${top}V${bottom}`, down !== null && `M${left} ${down}H${right}`];
    const { offsetLeft, offsetTop } = this.holder;
    const line = { d: d.filter(Boolean).join(""), transform: `translate(${offsetLeft} ${offsetTop})` };
    return [svg("path", line), svg("path", line)]; // A dark line on a pale one shows on any colour.
  }

  /**
   * The point under the pointer, or the nearest one if the pointer is outside the axes.
   * @param {PointerEvent} event
   * @returns {{ point: Point, isInside: boolean }}
   */
  locate(event) {
    const { bbox, x_scale, y_scale } = this.view.frame;
    const corner = this.view.canvas_view.el.getBoundingClientRect();
    const [across, down] = [event.clientX - corner.left, event.clientY - corner.top];
    const x = x_scale.invert(Math.min(Math.max(across, bbox.left), bbox.right));
    const y = y_scale.invert(Math.min(Math.max(down, bbox.top), bbox.bottom));
    return { point: { x, y }, isInside: bbox.contains(across, down) };
  }
}

/**
 * Whether two columns, or objects that hold columns, have equal entries. A break in a line is NaN.
 * @param {unknown} one
 * @param {unknown} other
 * @returns {boolean}
 */
function isSame(one, other) {
  if (Object.is(one, other)) return true;
  if (!(one instanceof Object && other instanceof Object)) return false;
  /** @type {(each: object) => unknown[]} */
  const entries = (each) => (each instanceof Float64Array ? Array.from(each) : Object.values(each));
  const [ours, theirs] = [entries(one), entries(other)];
  return ours.length === theirs.length && ours.every((each, at) => isSame(each, theirs[at]));
}
