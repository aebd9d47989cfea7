// The array viewer. It lays out its parts, and gives each the state that it shows.
import { Canvas } from "./canvas.js";
import { Channel } from "./channel.js";
import { checkbox, control, dropDown, menu } from "./controls.js";
import { facts, fill, fillIfChanged, h, legend, root } from "./dom.js";
import { FormulaBar } from "./formula.js";
import { iconButton } from "./icons.js";
import { keepInAddress } from "./links.js";
import { innerSize } from "./plot.js";
import { ReadoutLine } from "./readout.js";
import { ShareMenu } from "./share.js";
import { drawSheet, histogram } from "./sheets.js";
import { Sliders } from "./sliders.js";
import { followTheme } from "./theme.js";

/** @import { Gestures } from "./canvas.js" */
/** @import { Model } from "./channel.js" */
/** @import { Answer, DragMode, Frame, ViewerAction, ViewerState, ViewFields } from "./messages.js" */

const RESIZE_REST_MS = 120;
/** @type {Record<DragMode, string>} */
const DRAG_LABELS = {
  pan: "Drag to pan",
  zoom: "Drag to zoom",
  line: "Draw a line for its profile",
  box: "Draw a box for its statistics",
};
const FOLLOW_SWITCH = { label: "Follow", about: "Show each new frame as the file grows" };
/** @type {Array<[string, boolean]>} */
const SCOPES = [
  ["In view", false],
  ["Whole variable", true],
];

class Viewer {
  heading = h(".heading");
  mainControls = h(".main");
  moreControls = h(".more");
  moreMenu = menu("More", this.moreControls);
  sheet = h(".sheet");
  notes = h(".notes");
  progress = h(".progress");
  keys = h(".keys");
  dragButtons = h(".drag");
  detailHead = h(".detailHead");
  detailCanvas = new Canvas();
  detail = h(".detail", {}, this.detailHead, this.detailCanvas.element);
  summary = h(".summary");
  main = new Canvas(this.gestures(0));
  /** A comparison shows two pictures, and may show their difference too. */
  pictures = [this.main, new Canvas(this.gestures(1)), new Canvas(this.gestures(2))];
  canvases = [...this.pictures, this.detailCanvas];
  resizeTimer = 0;

  /** @param {Channel<ViewerState, ViewerAction>} channel */
  constructor(channel) {
    this.channel = channel;
    this.send = channel.send;
    this.sliders = new Sliders(this.send);
    this.readout = new ReadoutLine(this.send);
    this.share = new ShareMenu(channel, this.sliders);
    this.formula = new FormulaBar(channel);
    const pictures = this.pictures.map((canvas) => canvas.element);
    this.stage = h(".stage", {}, pictures, this.sheet, h(".messages", {}, this.notes, this.progress));
    this.element = root(
      "viewer",
      h(".top", {}, this.heading, this.formula.element, this.moreMenu, this.share.element),
      h(".toolbar", { role: "toolbar" }, this.mainControls),
      this.stage,
      h(".status", {}, this.readout.element, this.keys, this.dragButtons),
      this.sliders.element,
      this.detail,
      this.summary,
    );

    channel.onAnswer = (answer) => this.receive(answer);
    channel.watch(["tools", "formula"], (state) => this.showTools(state));
    channel.watch(["frame", "backdrop"], (state) => this.showFrame(state));
    channel.watch(["frame", "notices"], (state) => this.showNotices(state));
    channel.watch(["summary"], (state) => this.showSummary(state));
    channel.watch(["frame", "summary"], ({ frame, summary }) => {
      this.summary.classList.toggle("stale", summary?.serial !== frame?.serial);
    });
    channel.watch(["detail"], (state) => this.showDetail(state));
    channel.watch(["template", "frame", "detail"], () => this.embed());
    followTheme(this.element, () => {
      for (const canvas of this.canvases) canvas.applyTheme();
    });
    this.moreMenu.addEventListener("toggle", () => {
      if (this.moreMenu.open) this.send({ action: "more" });
    });
    new ResizeObserver(() => this.resized()).observe(this.stage);
  }

  /** @param {ViewFields} fields */
  change(fields) {
    this.send({ action: "change", fields });
  }

  /** The main plot is embedded at once, so that it is ready for the first picture. The others wait for theirs. */
  embed() {
    const { template } = this.channel.state;
    if (!template || !this.element.isConnected) return;
    for (const canvas of this.canvases) {
      if (canvas.picture || canvas === this.main) canvas.embed(template);
    }
  }

  resized() {
    if (!this.stage.clientWidth) return;
    const [width, height] = innerSize(this.stage, true);
    this.embed();
    clearTimeout(this.resizeTimer);
    const report = () => this.send({ action: "resize", width, height, density: window.devicePixelRatio });
    this.resizeTimer = setTimeout(report, this.resizeTimer ? RESIZE_REST_MS : 0);
  }

  /**
   * @param {number} picture Its number in a comparison.
   * @returns {Gestures}
   */
  gestures(picture) {
    return {
      zoom: (zoom) => this.change({ zoom }),
      moved: (canvas) => {
        for (const each of this.pictures) each.mirror(canvas);
      },
      hover: (point) => this.readout.hover(point && { ...point, picture }),
      click: (point) => this.send({ action: "pin", ...point }),
      drag: (mode, rectangle) => this.change({ [mode]: rectangle }),
    };
  }

  /**
   * Code for a notebook is not handled here, because JupyterLab's tab opens it.
   * @param {Answer} answer
   */
  receive(answer) {
    if ("readout" in answer) this.readout.show(answer.readout);
    else if ("download" in answer) this.share.receivePart(answer);
    else if (!("purpose" in answer)) this.formula.receive(answer);
    else if (answer.purpose === "values") this.share.offer(answer.code, "The code");
  }

  /** @param {ViewerState} state */
  showTools({ tools, frame, formula }) {
    const { title, about, main = [], more = [], drag = [], sliders = [], follow = null } = tools ?? {};
    fill(this.heading, h("h1", {}, title), h("span", {}, about));
    fill(
      this.mainControls,
      main.map((spec) => control(spec, this.send)),
      follow !== null && checkbox({ ...FOLLOW_SWITCH, on: follow }, (on) => this.send({ action: "follow", on })),
    );
    const groups = more.map(([name, specs]) =>
      h("fieldset", {}, h("legend", {}, name), ...specs.map((spec) => control(spec, this.send))),
    );
    fill(this.moreControls, groups);
    this.moreMenu.hidden = !more.length;
    this.showDragModes(drag, drag.includes(this.main.mode) ? this.main.mode : "pan");
    // The slider over a radar's sweeps steps from one variable to the next, and must not be rebuilt for each.
    const overSweeps = sliders.some((slider) => slider.over_sweeps);
    this.sliders.arrange(sliders, overSweeps ? title : `${formula} ${about}`);
    // As a partial frame, it does not count as the answer to a step.
    this.sliders.show({ ...frame, partial: true });
  }

  /**
   * @param {DragMode[]} modes
   * @param {DragMode} chosen
   */
  showDragModes(modes, chosen) {
    for (const canvas of this.pictures) canvas.mode = chosen;
    const buttons = modes.map((mode) => {
      const props = { "aria-pressed": String(mode === chosen) };
      return iconButton(mode, DRAG_LABELS[mode], () => this.showDragModes(modes, mode), props);
    });
    fill(this.dragButtons, buttons, modes.length > 0 && iconButton("home", "Show all", () => this.main.zoomTo(null)));
  }

  /** @param {ViewerState} state */
  showFrame(state) {
    const frame = state.frame ?? {};
    const { drawn, others = [], titles = [], zoom, layout, source } = frame;
    const hasPicture = drawn?.type === "picture" && !frame.problem;
    this.sheet.hidden = hasPicture;
    for (const [at, canvas] of this.pictures.entries()) {
      const shown = hasPicture ? [drawn, ...others][at] : null;
      canvas.element.hidden = !shown;
      canvas.title.textContent = canvas.title.title = titles[at] ?? "";
      if (shown?.type === "picture") canvas.show(shown, { backdrop: state.backdrop, zoom, layout });
    }
    fill(this.sheet, this.sheetFor(frame));
    this.sliders.show(frame);
    const entries = frame.legend ?? [];
    fillIfChanged(this.keys, [entries, source], () => [legend(entries), source && h("span.source", {}, source)]);
    this.element.dataset.frame = frame.partial ? "partial" : String(frame.serial ?? 0);
    if (state.host === "standalone" && frame.link) keepInAddress(frame.link);
  }

  /**
   * What stands in the picture's place.
   * @param {Frame} frame
   */
  sheetFor({ drawn, problem, hint }) {
    if (problem) return h("p.problem", { role: "alert" }, problem);
    if (!drawn) return h("p.hint", {}, hint || "Opening…");
    return drawn.type !== "picture" && drawSheet(drawn, this.send);
  }

  /** @param {ViewerState} state */
  showNotices({ notices, frame }) {
    const notes = [...(notices?.notes ?? []), ...(frame?.notes ?? [])];
    const dismiss = () => {
      fill(this.notes);
      this.send({ action: "dismiss" });
    };
    fillIfChanged(this.notes, notes, () => {
      const texts = h("div", { role: "status" }, ...notes.map((text) => h("p", {}, text)));
      return notes.length > 0 && [texts, iconButton("close", "Dismiss", dismiss)];
    });

    const tasks = notices?.progress ?? [];
    const lanes = tasks.map(([lane]) => lane);
    fillIfChanged(this.progress, lanes, () =>
      tasks.map(([lane, label]) => {
        const cancel = h("button", { onclick: () => this.send({ action: "cancel", lane }) }, "Cancel");
        return h("div", {}, label, h("progress", { "aria-label": label }), cancel);
      }),
    );
    for (const [at, bar] of this.progress.querySelectorAll("progress").entries()) bar.value = tasks[at]?.[2] ?? 0;
  }

  /** @param {ViewerState} state */
  showSummary({ summary }) {
    fill(
      this.summary,
      summary && [
        dropDown("Statistics of", SCOPES, Number(summary.whole), (whole) => this.send({ action: "scope", whole })),
        histogram(summary.counts, summary.ends),
        facts(summary.facts),
      ],
    );
  }

  /** @param {ViewerState} state */
  showDetail({ detail }) {
    const { title, drawn, legend: entries = [], facts: rows = [], notes = [], controls = [] } = detail ?? {};
    this.detail.hidden = !title;
    this.detailCanvas.element.hidden = !drawn;
    const choices = controls.map((spec) => control(spec, this.send));
    const head = h("div", {}, h("b", {}, title), choices, legend(entries), notes.join(" "));
    const close = iconButton("close", "Close the series", () => this.send({ action: "close_detail" }));
    fill(this.detailHead, h("div", {}, head, rows.length > 0 && facts(rows)), close);
    if (drawn) this.detailCanvas.show(drawn);
  }
}

/** @param {{ model: Model }} context */
export function render({ model }) {
  return new Viewer(new Channel(model)).element;
}
