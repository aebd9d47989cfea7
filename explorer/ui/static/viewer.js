// The array viewer. It lays out its parts, and gives each the state that it shows.
import { Address } from "./address.js";
import { Channel } from "./channel.js";
import { checkbox, closeMenu, control, dropDown, fieldsets, menu } from "./controls.js";
import { DetailPanel } from "./detail.js";
import { facts, fill, fillIfChanged, h, legend, root } from "./dom.js";
import { FormulaBar } from "./formula.js";
import { iconButton } from "./icons.js";
import { holdersOf, isKeyFor, keySheet, listenForKeys } from "./keys.js";
import { Panes } from "./panes.js";
import { ReadoutLine } from "./readout.js";
import { ShareMenu } from "./share.js";
import { histogram } from "./sheets.js";
import { Sliders } from "./sliders.js";
import { followTheme } from "./theme.js";
import { WaitingFrames } from "./waiting.js";

/** @import { Model } from "./channel.js" */
/** @import { Answer, DragMode, Frame, HoverAnswer, ViewerAction, ViewerState } from "./messages.js" */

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
  keySheet = keySheet();
  historyButtons = h(".drag");
  paneNumber = h("b.number", { hidden: true });
  notes = h(".notes");
  progress = h(".progress");
  keys = h(".keys");
  dragButtons = h(".drag");
  summary = h(".summary");
  /** @type {DragMode} */
  mode = "pan";
  /** @type {Frame} What is on screen. It is ahead of Python's frame while a step that was waiting is on its way. */
  frame = {};
  /** @type {Address | undefined} Only a standalone page has the address to itself. */
  address;

  /** @param {Channel<ViewerState, ViewerAction>} channel */
  constructor(channel) {
    this.channel = channel;
    this.send = channel.send;
    this.waiting = new WaitingFrames(this.send);
    this.sliders = new Sliders(this.send, this.waiting, (frame) => this.showFrame(frame, false));
    this.readout = new ReadoutLine(this.send);
    this.detail = new DetailPanel(this.send, (point) => this.readout.hover(point));
    this.share = new ShareMenu(channel, this.sliders, () => this.frame.link);
    this.formula = new FormulaBar(channel);
    /** @param {ViewerAction} action */
    const sendFromPane = (action) => {
      const frame = action.action === "pin" && this.waiting.takeClick(action);
      if (frame) this.showFrame(frame, false);
      this.send(action);
    };
    this.panes = new Panes(sendFromPane, (position) => {
      this.waiting.forgetReadouts();
      this.readout.hover(position);
      if (!position) this.panes.showCursors([]);
    });
    const stage = h(".stage", {}, this.panes.element, h(".messages", {}, this.notes, this.progress));
    this.element = root(
      "viewer",
      h(".top", {}, this.paneNumber, this.heading, this.formula.element, this.moreMenu, this.share.element),
      h(".toolbar", { role: "toolbar" }, this.mainControls),
      stage,
      h(".status", {}, this.readout.element, this.keys, this.historyButtons, this.dragButtons),
      this.sliders.element,
      this.detail.element,
      this.summary,
      this.keySheet,
      this.share.sheet.element,
    );
    this.element.tabIndex = -1;

    channel.onAnswer = (answer) => this.receive(answer);
    channel.watch(["tools", "formula"], (state) => this.showTools(state));
    channel.watch(["ahead"], (state) => this.waiting.setRun(state.ahead));
    channel.watch(["frame"], (state) => this.confirmFrame(state));
    channel.watch(["history"], (state) => this.showHistory(state));
    channel.watch(["notices"], () => this.showNotices());
    channel.watch(["summary"], (state) => this.showSummary(state));
    channel.watch(["summary", "detail"], () => this.markStale());
    channel.watch(["detail"], (state) => this.detail.show(state.detail));
    channel.watch(["template", "frame", "detail"], () => this.embed());
    followTheme(this.element, () => {
      for (const canvas of [...this.panes.canvases, this.detail.canvas]) canvas.applyTheme();
    });
    this.moreMenu.addEventListener("toggle", () => {
      if (this.moreMenu.open) this.send({ action: "more" });
    });
    new ResizeObserver(() => this.embed()).observe(this.detail.element);
    listenForKeys(this.element, (event) => this.press(event));
  }

  embed() {
    const { template } = this.channel.state;
    this.panes.template = template;
    this.panes.embed();
    if (template && this.detail.canvas.picture && this.element.isConnected) this.detail.canvas.embed(template);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { host } = this.channel.state;
    const holders = holdersOf(this.element);
    const page = holders.find((each) => each instanceof Element && each.matches(".root.page")) ?? this.element;
    // Outside the explorer, a notebook's keys are its own, and JupyterLab may have several tabs in sight.
    const around = holders.filter((each) => host === "standalone" || (host === "lab" && each !== document.body));
    if (event.altKey || !isKeyFor(event, page, around)) return;
    const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key.toLowerCase()}`;
    if (key === "ctrl+z") this.send({ action: event.shiftKey ? "redo" : "undo" });
    else if (key === "ctrl+y") this.send({ action: "redo" });
    else if (key === "?") this.toggleKeys();
    else if (/^[1-4]$/.test(key) && this.panes.count > 1) this.panes.activate(Number(key) - 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  toggleKeys() {
    if (this.moreMenu.open) closeMenu(this.moreMenu);
    if (this.keySheet.open) this.keySheet.close();
    else this.keySheet.showModal();
  }

  /**
   * The buttons come with the first change, so the first screen does without them.
   * @param {ViewerState} state
   */
  showHistory({ history, host }) {
    const { can_undo: canUndo, can_redo: canRedo } = history ?? {};
    fill(
      this.historyButtons,
      (canUndo || canRedo) && [
        iconButton("undo", "Undo", () => this.send({ action: "undo" }), { "aria-disabled": String(!canUndo) }),
        iconButton("redo", "Redo", () => this.send({ action: "redo" }), { "aria-disabled": String(!canRedo) }),
      ],
    );
    this.addressIn(host)?.showStep(history?.step);
  }

  /** @param {ViewerState["host"]} host */
  addressIn(host) {
    if (host === "standalone") this.address ??= new Address((step) => this.send({ action: "go_to_step", step }));
    return this.address;
  }

  /**
   * Code for a notebook is not handled here, because JupyterLab's tab opens it.
   * @param {Answer} answer
   */
  receive(answer) {
    if ("readout" in answer) {
      const isOfScreen = this.waiting.sortReadout(answer, this.frame);
      if (isOfScreen) this.showReadout(answer);
      this.readout.answered();
    } else if ("waiting" in answer) this.waiting.add(answer.waiting, answer.run);
    else if ("echo" in answer) this.waiting.takeEcho(answer.echo);
    else if ("download" in answer) this.share.receivePart(answer);
    else if (!("purpose" in answer)) this.formula.receive(answer);
    else if (answer.purpose === "figure_command") this.share.offer(answer.code, "The command");
    else if (answer.purpose !== "notebook") this.share.offer(answer.code, "The code");
  }

  /** @param {HoverAnswer} answer */
  showReadout({ readout, cursors }) {
    this.panes.showCursors(this.readout.position ? cursors : []);
    this.readout.show(readout);
  }

  /** @param {ViewerState} state */
  showTools({ tools, formula }) {
    const { title, about, main = [], more = [], drag = [], sliders = [], follow = null } = tools ?? {};
    fill(this.heading, h("h1", {}, title), h("span", {}, about));
    fill(
      this.mainControls,
      main.map((spec) => control(spec, this.send)),
      follow !== null && checkbox({ ...FOLLOW_SWITCH, on: follow }, (on) => this.send({ action: "follow", on })),
    );
    const showKeys = h("button", { "aria-label": "Show the keys", onclick: () => this.toggleKeys() }, "Keys…");
    fill(this.moreControls, fieldsets(more, this.send), h("fieldset", {}, h("legend", {}, "Help"), showKeys));
    this.moreMenu.hidden = !more.length;
    this.showDragModes(drag, drag.includes(this.mode) ? this.mode : "pan");
    // The slider over a radar's sweeps steps from one variable to the next, and must not be rebuilt for each.
    const overSweeps = sliders.some((slider) => slider.over_sweeps);
    this.sliders.arrange(sliders, overSweeps ? title : `${formula} ${about}`);
    this.sliders.show(this.frame, false);
  }

  /**
   * @param {DragMode[]} modes
   * @param {DragMode} chosen
   */
  showDragModes(modes, chosen) {
    this.mode = chosen;
    this.panes.setMode(chosen);
    const buttons = modes.map((mode) => {
      const props = { "aria-pressed": String(mode === chosen) };
      return iconButton(mode, DRAG_LABELS[mode], () => this.showDragModes(modes, mode), props);
    });
    const showAll = () => this.panes.canvases[this.panes.active]?.jumpTo(null);
    fill(this.dragButtons, buttons, modes.length > 0 && iconButton("home", "Show all", showAll));
  }

  /** @param {ViewerState} state */
  confirmFrame({ frame }) {
    const whole = this.waiting.confirm(frame ?? {});
    if (whole) this.showFrame(whole, !whole.partial);
    else if (whole === undefined) this.send({ action: "ready" });
  }

  /**
   * All that belongs to a step changes here, at one moment.
   * @param {Frame} frame
   * @param {boolean} isAnswer Whether it is a whole frame that Python has just sent.
   */
  showFrame(frame, isAnswer) {
    const [before, { source, active = 0 }] = [this.frame, frame];
    this.frame = frame;
    if (active !== (before.active ?? 0)) this.sliders.stop();
    this.panes.show(frame, this.channel.state.backdrops ?? []);
    if (this.readout.position?.pane !== undefined && frame.index?.join() !== before.index?.join()) {
      this.showReadout(this.waiting.readouts.get(frame) ?? { readout: null, cursors: [] });
    }
    this.element.classList.toggle("several", this.panes.count > 1);
    this.paneNumber.hidden = this.panes.count < 2;
    this.paneNumber.title = `These controls act on pane ${active + 1}`;
    fillIfChanged(this.paneNumber, active, () => String(active + 1));
    const entries = frame.legend ?? [];
    fillIfChanged(this.keys, [entries, source], () => [legend(entries), source && h("span.source", {}, source)]);
    this.element.dataset.frame = frame.partial ? "partial" : String(frame.serial ?? 0);
    this.showNotices();
    this.markStale();
    if (frame.link) this.addressIn(this.channel.state.host)?.showLink(frame.link);
    this.sliders.show(frame, isAnswer); // It comes last, since it may go on to the next frame.
  }

  /** Statistics and curves follow a step a little later, and fade until then. */
  markStale() {
    const [{ panes, active = 0, index = [] }, { summary, detail }] = [this.frame, this.channel.state];
    this.summary.classList.toggle("stale", summary?.serial !== panes?.[active]?.serial);
    const isElsewhere = detail?.index?.some((at, axis) => at !== null && at !== index[axis]);
    this.detail.element.classList.toggle("stale", Boolean(isElsewhere));
  }

  showNotices() {
    const { notices } = this.channel.state;
    const notes = [...(notices?.notes ?? []), ...(this.frame.notes ?? [])];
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
}

/** @param {{ model: Model }} context */
export function render({ model }) {
  return new Viewer(new Channel(model)).element;
}
