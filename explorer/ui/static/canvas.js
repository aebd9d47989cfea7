// One embedded copy of the plot that HoloViews composed. Frames go straight into its data sources.
import { h, svg } from "./dom.js";

const BORDER_PX = { left: 66, right: 14, bar: 92, top: 8, bottom: 48 };
const ZOOM_REST_MS = 90;
const CLICK_PX = 4;

export class Canvas {
  // `on` may have zoom(rectangle), moved(rectangle), hover(point), click(point) and drag(mode, rectangle).
  constructor(on = {}) {
    Object.assign(this, { on, mode: "pan", last: {}, picture: null, view: null, awaited: undefined });
    this.holder = h(".holder");
    this.band = svg("svg", { class: "band" });
    this.title = h(".title");
    this.element = h(".canvas", {}, this.title, h(".room", {}, this.holder, this.band));
    this.room = this.holder.parentElement;
    new ResizeObserver(() => this.letterbox()).observe(this.room);
    this.listen();
  }

  async embed(template) {
    if (this.embedding || !template) return;
    this.embedding = true;
    const views = await Bokeh.embed.embed_item(JSON.parse(template), this.holder);
    this.view = this.holder.view = [...views][0];
    this.plot = this.view.model;
    this.plot.setv({ min_border_left: BORDER_PX.left, min_border_top: BORDER_PX.top, min_border_bottom: BORDER_PX.bottom });
    for (const range of [this.plot.x_range, this.plot.y_range]) {
      range.properties.start.change.connect(() => this.rangeChanged());
      range.properties.end.change.connect(() => this.rangeChanged());
    }
    this.view.canvas_view.events_el.style.outline = "none";
    this.applyTheme();
    if (this.picture) this.show(this.picture, this.context);
  }

  named(name) {
    return this.plot.document.get_model_by_name(name);
  }

  // Runs `apply` only if the value differs from last time, since most changes make Bokeh lay the plot out again.
  ifChanged(key, value, apply) {
    const text = JSON.stringify(value);
    if (this.last[key] === text) return;
    this.last[key] = text;
    apply(value);
  }

  // The room for the plot inside its axes.
  static inner(element, bar = true) {
    const right = bar ? BORDER_PX.bar : BORDER_PX.right;
    return [element.clientWidth - BORDER_PX.left - right, element.clientHeight - BORDER_PX.top - BORDER_PX.bottom];
  }

  letterbox() {
    const { aspect, bar } = this.picture ?? {};
    const [width, height] = Canvas.inner(this.room, Boolean(bar));
    const spare = aspect ? [Math.max(0, width - height * aspect), Math.max(0, height - width / aspect)] : [0, 0];
    this.holder.style.inset = `${Math.round(spare[1] / 2)}px ${Math.round(spare[0] / 2)}px`;
  }

  // `context` has the backdrop, the zoom that the picture was drawn for, and a `layout` that changes with its axes.
  show(picture, context = {}) {
    Object.assign(this, { picture, context });
    this.ifChanged("shape", [picture.aspect, Boolean(picture.bar)], () => this.letterbox());
    if (!this.view) return;
    this.applying = true;
    this.showRaster(picture);
    if (context.backdrop !== this.last.backdrop) this.showStrokes("backdrop", (this.last.backdrop = context.backdrop));
    this.showStrokes("strokes", picture.strokes);
    this.showDots(picture.dots);
    this.showAxes(picture);
    this.showRanges(picture, context);
    this.applying = false;
  }

  setData(name, data) {
    const renderer = this.named(name);
    renderer.visible = Boolean(data);
    if (data) renderer.data_source.data = data;
  }

  showRaster({ raster, palette, bar }) {
    this.ifChanged("palette", [palette, bar?.levels], () => {
      const colours = palette ? palette.split(" ") : [];
      const bytes = colours.flatMap((colour) => colour.padEnd(9, "f").match(/\w\w/g).map((pair) => parseInt(pair, 16)));
      this.rgba = new Uint32Array(Uint8Array.from(bytes).buffer);
      if (bar) this.named("bar").color_mapper.palette = colours.slice(0, bar.levels);
    });
    const [x0, x1, y0, y1] = raster?.extent ?? [];
    this.setData("image", raster && { image: [this.coloured(raster.pixels)], x: [x0], y: [y0], dw: [x1 - x0], dh: [y1 - y0] });
    this.ifChanged("bar", bar, () => {
      this.plot.min_border_right = bar ? BORDER_PX.bar : BORDER_PX.right;
      this.named("bar").setv({ visible: Boolean(bar), ...(bar && { title: bar.label, major_label_overrides: new Map(bar.ticks) }) });
      if (bar) this.named("bar").ticker.ticks = bar.ticks.map(([at]) => at);
    });
  }

  // A plain lookup is ten times as quick as Bokeh's colour mapper.
  coloured(pixels) {
    if (pixels.dtype === "uint32") return pixels;
    const { rgba } = this;
    const result = new (Bokeh.require("core/util/ndarray").Uint32NDArray)(pixels.length, pixels.shape);
    for (let at = 0; at < pixels.length; at++) result[at] = rgba[pixels[at]];
    return result;
  }

  showStrokes(name, strokes) {
    const colour = strokes?.colour?.map((each) => (each === "ink" ? this.ink : each));
    this.setData(name, colour?.length > 0 && { ...strokes, colour });
  }

  showDots(groups) {
    const column = (pick) => groups.flatMap((group) => Array.from(group.x, (_, at) => pick(group, at)));
    const data = { x: column((g, at) => g.x[at]), y: column((g, at) => g.y[at]), colour: column((g) => g.colour), size: column((g) => g.size) };
    this.setData("dots", data.x.length > 0 && data);
  }

  showAxes(picture) {
    for (const [name, axis] of [["x", this.plot.below[0]], ["y", this.plot.left[0]]]) {
      this.ifChanged(name, [picture[name].label, picture[name].ticks], ([label, ticks]) => {
        axis.ticker.ticks = ticks.map(([at]) => at);
        axis.setv({ axis_label: label, major_label_overrides: new Map(ticks), visible: Boolean(label || ticks.length) });
      });
    }
    this.ifChanged("free", picture.free, (free) => {
      for (const tool of ["pan", "wheel"]) this.named(tool).dimensions = free;
      for (const grid of this.plot.center.filter((each) => each.type === "Grid")) grid.visible = free !== "both";
    });
  }

  showRanges(picture, { zoom = null, layout }) {
    // While the user is ahead of the server, their ranges stand.
    const caughtUp = this.awaited === undefined || JSON.stringify(this.awaited) === JSON.stringify(zoom);
    if (layout === this.last.layout && (this.resting || !caughtUp)) return;
    this.last.layout = layout;
    this.awaited = undefined;
    const home = picture.home ?? [picture.x.start, picture.x.end, picture.y.start, picture.y.end];
    [["x", home.slice(0, 2)], ["y", home.slice(2)]].forEach(([name, ends]) => {
      const { start, end } = picture[name];
      const range = this.plot[`${name}_range`];
      const bounds = [Math.min(...ends, start, end), Math.max(...ends, start, end)];
      const finest = 1e-11 * Math.max(...bounds.map(Math.abs));
      this.ifChanged(`${name} bounds`, bounds, () => range.setv({ bounds, min_interval: finest }));
      if (range.start !== start || range.end !== end) range.setv({ start, end, reset_start: start, reset_end: end });
    });
  }

  applyTheme() {
    if (!this.view) return;
    const style = getComputedStyle(this.element);
    const [ink, line] = ["--ink", "--line"].map((name) => style.getPropertyValue(name).trim() || "#888888");
    this.ink = ink;
    for (const axis of [this.plot.below[0], this.plot.left[0]]) {
      axis.setv({ axis_label_text_color: ink, major_label_text_color: ink, axis_line_color: line, major_tick_line_color: ink });
    }
    for (const grid of this.plot.center.filter((each) => each.type === "Grid")) grid.setv({ grid_line_color: line, grid_line_alpha: 0.7 });
    this.named("bar").setv({ title_text_color: ink, major_label_text_color: ink, major_tick_line_color: null });
    this.showStrokes("backdrop", this.last.backdrop);
  }

  get rectangle() {
    const { x_range: x, y_range: y } = this.plot;
    return [x.min, x.max, y.min, y.max];
  }

  // Moves to where another plot has moved, without asking for a frame.
  mirror(other) {
    if (!this.view) return;
    this.applying = true;
    for (const name of ["x_range", "y_range"]) this.plot[name].setv({ start: other.plot[name].start, end: other.plot[name].end });
    this.applying = false;
  }

  rangeChanged() {
    if (this.applying || !this.picture) return;
    this.on.moved?.(this);
    clearTimeout(this.resting);
    this.resting = setTimeout(() => {
      this.resting = null;
      this.zoomTo(this.rectangle);
    }, ZOOM_REST_MS);
  }

  zoomTo(rectangle) {
    const home = this.picture.home;
    const near = (at) => Math.abs(rectangle[at] - home[at]) < 1e-4 * Math.abs(home[at | 1] - home[at & 2]);
    const whole = !rectangle || (home && { both: [0, 1, 2, 3], width: [0, 1], height: [2, 3] }[this.picture.free].every(near));
    this.awaited = whole ? null : rectangle;
    this.on.zoom?.(this.awaited);
  }

  // The data coordinates under a pointer; null outside the axes, unless `clamp` brings it to the edge.
  pointAt(event, clamp = false) {
    if (!this.view || !this.picture) return null;
    const { bbox, x_scale, y_scale } = this.view.frame;
    const corner = this.view.canvas_view.el.getBoundingClientRect();
    const [sx, sy] = [event.clientX - corner.left, event.clientY - corner.top];
    if (!clamp && !bbox.contains(sx, sy)) return null;
    return { x: x_scale.invert(Math.min(Math.max(sx, bbox.left), bbox.right)), y: y_scale.invert(Math.min(Math.max(sy, bbox.top), bbox.bottom)) };
  }

  listen() {
    const { room, band } = this;
    let press = null;
    const offset = (event) => [event.clientX - room.getBoundingClientRect().left, event.clientY - room.getBoundingClientRect().top];
    const pressed = (event) => {
      const point = !event.button && this.pointAt(event);
      press = point && { point, at: offset(event), mode: event.shiftKey ? "zoom" : this.mode };
      if (!press || press.mode === "pan") return;
      event.stopPropagation(); // Bokeh would pan.
      room.setPointerCapture(event.pointerId);
    };
    const moved = (event) => {
      this.on.hover?.(press ? null : this.pointAt(event));
      if (!press || press.mode === "pan") return;
      const [[x1, y1], [x2, y2]] = [press.at, offset(event)];
      band.replaceChildren(svg("path", { d: press.mode === "line" ? `M${x1} ${y1}L${x2} ${y2}` : `M${x1} ${y1}H${x2}V${y2}H${x1}z` }));
    };
    const released = (event) => {
      const started = press;
      press = null;
      band.replaceChildren();
      if (!started) return;
      const [x, y] = offset(event);
      if (Math.hypot(x - started.at[0], y - started.at[1]) < CLICK_PX) return this.on.click?.(started.point);
      const [from, to] = [started.point, this.pointAt(event, true)];
      if (started.mode === "line") return this.on.drag?.("line", [from.x, to.x, from.y, to.y]);
      const now = this.rectangle;
      const { free } = this.picture;
      const xs = free === "height" ? now.slice(0, 2) : [Math.min(from.x, to.x), Math.max(from.x, to.x)];
      const ys = free === "width" ? now.slice(2) : [Math.min(from.y, to.y), Math.max(from.y, to.y)];
      if (xs[0] === xs[1] || ys[0] === ys[1]) return;
      if (started.mode === "zoom") this.zoomTo([...xs, ...ys]);
      else if (started.mode === "box") this.on.drag?.("box", [...xs, ...ys]);
    };
    room.addEventListener("pointerdown", pressed, true);
    room.addEventListener("pointermove", moved, true);
    room.addEventListener("pointerup", released, true);
    room.addEventListener("dragstart", (event) => event.preventDefault());
    room.addEventListener("pointerleave", () => this.on.hover?.(null));
  }
}
