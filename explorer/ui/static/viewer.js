import { Canvas } from "./canvas.js";
import { control, menu } from "./controls.js";
import { facts, fill, followTheme, h, iconButton, legend, live, root, sender, watch } from "./dom.js";
import { canLink, copy, keepInAddress, linkTo, receivePart } from "./sharing.js";
import { histogram, kerasModel, table, value } from "./sheets.js";
import { Sliders } from "./sliders.js";

const DRAG_LABELS = { pan: "Drag to pan", zoom: "Drag to zoom", line: "Draw a line for its profile", box: "Draw a box for its statistics" };

class Viewer {
  constructor(model) {
    this.model = model;
    this.send = sender(model);
    this.change = (fields) => this.send("change", { fields });
    this.sliders = new Sliders(this.send);
    this.panes = [0, 1, 2].map((pane) => new Canvas(this.gestures(pane)));
    [this.main] = this.panes;
    this.below = new Canvas();
    const names = ["heading", "main", "drag", "more", "share", "sheet", "readout", "keys", "notes", "progress", "summary", "detailHead"];
    const parts = (this.parts = Object.fromEntries(names.map((name) => [name, h(`.${name}`)])));
    parts.readout.setAttribute("role", "status");
    this.menus = { more: menu("More", parts.more), share: menu("Share", parts.share) };
    this.stage = h(".stage", {}, this.panes.map((pane) => pane.element), parts.sheet, h(".messages", {}, parts.notes, parts.progress));
    this.detail = h(".detail", {}, parts.detailHead, this.below.element);
    const top = h(".top", {}, parts.heading, this.menus.more, this.menus.share);
    const toolbar = h(".toolbar", { role: "toolbar" }, parts.main);
    const status = h(".status", {}, parts.readout, parts.keys, parts.drag);
    this.element = root("viewer", top, toolbar, this.stage, status, this.sliders.element, this.detail, parts.summary);

    model.on("msg:custom", (message) => this.receive(message));
    watch(model, "tools", (tools) => this.showTools(tools));
    watch(model, "frame", (frame) => this.showFrame(frame));
    model.on("backdrop", () => this.showFrame(model.frame));
    watch(model, "notices", () => this.showNotes());
    watch(model, "summary", (summary) => this.showSummary(summary));
    watch(model, "detail", (detail) => this.showDetail(detail));
    followTheme(this.element, () => [...this.panes, this.below].forEach((canvas) => canvas.applyTheme()));
    model.on("template", () => this.embed());
    new ResizeObserver(() => this.resized()).observe(this.stage);
    this.send("ready");
  }

  embed() {
    if (!this.element.isConnected) return;
    for (const canvas of [...this.panes, this.below]) {
      if (canvas.picture || canvas === this.main) canvas.embed(this.model.template);
    }
  }

  resized() {
    const [width, height] = Canvas.inner(this.stage);
    if (!this.stage.clientWidth) return;
    this.embed();
    clearTimeout(this.resizing);
    this.resizing = setTimeout(() => this.send("resize", { width, height, density: window.devicePixelRatio }), this.resizing ? 120 : 0);
  }

  gestures(pane) {
    return {
      zoom: (zoom) => this.change({ zoom }),
      moved: (canvas) => this.panes.forEach((each) => each === canvas || each.mirror(canvas)),
      hover: (point) => this.hover(point && { ...point, pane }),
      click: (point) => this.send("pin", point),
      drag: (mode, rectangle) => this.change({ [mode]: rectangle }),
    };
  }

  // Like a slider's steps, only one position is on its way at a time.
  hover(point) {
    if (!point) fill(this.parts.readout);
    if (!point && !this.hovering) return;
    this.hovering = point;
    if (point && this.hoverSent && performance.now() - this.hoverSent.at < 300) return;
    this.hoverSent = point && { point, at: performance.now() };
    this.send("hover", point ?? {});
  }

  receive(message) {
    if (message.download) receivePart(message);
    else if (message.purpose === "notebook") return; // The Lab tab takes this one.
    else if (message.code) this.offer(message.code, "The code");
    else if (this.hovering) {
      const { value: text, place, index, remark } = message.readout ?? {};
      fill(this.parts.readout, text && [h("b", {}, text), [place, index, remark].filter(Boolean).map((each) => h("span", {}, each))]);
      const behind = this.hoverSent && this.hoverSent.point !== this.hovering;
      this.hoverSent = null;
      if (behind) this.hover(this.hovering);
    }
  }

  // Copies the text, and shows it too, for where the clipboard is out of reach.
  async offer(text, what) {
    const area = h("textarea", { readonly: true, rows: Math.min(9, text.split("\n").length + 1), "aria-label": what }, text);
    const said = h("p", { role: "status" }, (await copy(text)) ? `${what} is copied.` : "Copy it from here:");
    fill(this.offered, said, area);
    area.select();
  }

  showTools(tools) {
    const { parts, send } = this;
    const draw = (spec) => control(spec, send);
    fill(parts.heading, h("h1", {}, tools.title), h("span", {}, tools.about));
    const follow = typeof tools.follow === "boolean" && { type: "switch", label: "Follow", about: "Show each new frame as the file grows", field: "on", on: tools.follow };
    fill(parts.main, (tools.main ?? []).map(draw), follow && control(follow, (_, { fields }) => send("follow", fields)));
    fill(parts.more, (tools.more ?? []).map(([title, specs]) => h("fieldset", {}, h("legend", {}, title), specs.map(draw))));
    this.menus.more.hidden = !tools.more?.length;
    this.menus.share.hidden = !tools.formats;
    this.showDrag(tools.drag ?? []);
    this.showShare(tools);
    this.sliders.arrange(tools.sliders ?? [], tools.about);
    this.sliders.show({ ...this.model.frame, partial: true });
  }

  showDrag(modes) {
    const use = (mode) => this.panes.forEach((pane) => (pane.mode = mode));
    if (!modes.includes(this.main.mode)) use("pan");
    const choose = (mode) => () => {
      use(mode);
      this.showDrag(modes);
    };
    const buttons = modes.map((mode) => iconButton(mode, DRAG_LABELS[mode], choose(mode), { "aria-pressed": String(mode === this.main.mode) }));
    fill(this.parts.drag, buttons, modes.length > 0 && iconButton("home", "Show all", () => this.main.zoomTo(null)));
  }

  showShare({ figures = [], formats = [], local }) {
    const { model, send, sliders } = this;
    const button = (label, onclick, text = label) => h("button", { "aria-label": label, onclick }, text);
    const save = (format) => button(`Save as ${format}`, () => send("save", { format, along: sliders.playing?.axis ?? null, rate: sliders.rate }), format.toUpperCase());
    const group = (title, ...buttons) => buttons.flat().some(Boolean) && h("fieldset.buttons", {}, h("legend", {}, title), buttons);
    this.offered ??= h(".offered");
    fill(this.offered);
    fill(
      this.parts.share,
      group(
        "This view",
        canLink(model.host, { path: local }) && button("Copy link", () => this.offer(linkTo(model.host, model.frame.link), "The link")),
        local && button("Copy as code", () => send("code", { purpose: "values" })),
        model.host === "lab" && button("Open in notebook", () => send("code", { purpose: "notebook" })),
      ),
      this.offered,
      group("Save the figure", figures.map(save)),
      group("Save the values on screen", formats.map(save)),
      group("Workspace", button("Save the workspace", () => send("save_workspace"), "Save"), control({ type: "file", label: "Open…", action: "workspace", accept: ".json" }, send)),
    );
  }

  showFrame(frame) {
    const { drawn = {}, others = [], problem, hint } = frame;
    const context = { backdrop: this.model.backdrop, zoom: frame.zoom, layout: frame.layout };
    const picture = drawn.type === "picture" && !problem;
    this.parts.sheet.hidden = picture;
    this.panes.forEach((canvas, at) => {
      const shown = picture && [drawn, ...others][at];
      canvas.element.hidden = !shown;
      canvas.title.textContent = frame.titles?.[at] ?? "";
      if (shown) canvas.show(shown, context);
    });
    if (problem) fill(this.parts.sheet, h("p.problem", { role: "alert" }, problem));
    else if (drawn.type === "table") fill(this.parts.sheet, table(drawn, this.change));
    else if (drawn.type === "model") fill(this.parts.sheet, kerasModel(drawn, (path) => this.send("select", { path })));
    else fill(this.parts.sheet, drawn.type === "text" ? value(drawn) : !picture && h("p.hint", {}, hint || "Opening…"));
    this.embed();
    this.sliders.show(frame);
    this.rebuild("keys", [frame.legend, frame.source], () => [legend(frame.legend ?? []), frame.source && h("span.source", {}, frame.source)]);
    this.showNotes();
    this.parts.summary.classList.toggle("stale", this.model.summary.serial !== frame.serial);
    this.element.dataset.frame = frame.partial ? "partial" : (frame.serial ?? 0);
    keepInAddress(this.model.host, frame.link);
  }

  rebuild(name, state, build) {
    const key = JSON.stringify(state);
    if (this.parts[name].key !== key) fill(this.parts[name], build());
    this.parts[name].key = key;
  }

  showNotes() {
    const { notes = [], progress = [] } = this.model.notices;
    const all = [...notes, ...(this.model.frame.notes ?? [])];
    const dismiss = () => {
      fill(this.parts.notes);
      this.send("dismiss");
    };
    this.rebuild("notes", all, () => all.length > 0 && [h("div", { role: "status" }, all.map((text) => h("p", {}, text))), iconButton("close", "Dismiss", dismiss)]);
    const task = ([lane, label]) => h("div", {}, label, h("progress", { "aria-label": label }), h("button", { onclick: () => this.send("cancel", { lane }) }, "Cancel"));
    this.rebuild("progress", progress.map(([lane]) => lane), () => progress.map(task));
    this.parts.progress.querySelectorAll("progress").forEach((bar, at) => (bar.value = progress[at][2]));
  }

  showSummary(summary) {
    const options = [["In view", { whole: false }], ["Whole variable", { whole: true }]];
    const scope = { type: "select", bare: true, label: "Statistics of", options, chosen: Number(summary.whole) };
    fill(this.parts.summary, summary.facts && [control(scope, (_, { fields }) => this.send("scope", fields)), histogram(summary)]);
    this.parts.summary.classList.toggle("stale", summary.serial !== this.model.frame.serial);
  }

  showDetail({ title, drawn, legend: entries = [], facts: rows = [], notes = [], controls = [] }) {
    this.detail.hidden = !title;
    this.below.element.hidden = !drawn;
    const close = iconButton("close", "Close the series", () => this.change({ cells: null, line: null, box: null }));
    const head = h("div", {}, h("b", {}, title), controls.map((spec) => control(spec, this.send)), legend(entries), notes.join(" "));
    fill(this.parts.detailHead, h("div", {}, head, rows.length > 0 && facts(rows)), close);
    if (drawn) this.below.show(drawn);
    this.embed();
  }
}

export function render({ model }) {
  return new Viewer(live(model)).element;
}
