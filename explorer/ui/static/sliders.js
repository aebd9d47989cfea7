// A slider for each dimension that is not on screen, and playing along one.
import { dropDown } from "./controls.js";
import { focusWithin, h, place } from "./dom.js";
import { icon, iconButton } from "./icons.js";

/** @import { Send } from "./controls.js" */
/** @import { Frame, MoveSlider, Slider } from "./messages.js" */
/** @import { WaitingFrames } from "./waiting.js" */

const RATES = [1, 2, 5, 10, 20, 30, 60];
const LONGEST_POSITION = 40;
const PATIENCE_MS = 120; // A slower frame is overtaken by the next position.

class SliderRow {
  /** The coordinate on screen, which comes back when the user leaves the text box. */
  coordinate = "";
  /** The characters that the text box has room for. */
  longest = 10;
  count = h("span.count");

  /**
   * @param {Slider} spec
   * @param {{ slide(position: number): void, jump(text: string): void, togglePlay(): void }} on
   */
  constructor({ name, length }, on) {
    this.name = name;
    this.length = length;
    this.input = h("input", {
      type: "range",
      role: "slider",
      min: 0,
      step: 1,
      value: 0,
      "aria-label": name,
      "aria-valuemin": 0,
    });
    this.input.addEventListener("input", () => on.slide(this.input.valueAsNumber));
    const title = "Type a date or a coordinate, or #index";
    this.text = h("input.position", { type: "text", "aria-label": `Go to ${name}`, title });
    this.text.addEventListener("focus", () => this.text.select());
    this.text.addEventListener("blur", () => {
      this.text.value = this.coordinate;
    });
    this.text.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      on.jump(this.text.value);
      this.text.blur();
    });
    this.playButton = iconButton("play", `Play along ${name}`, on.togglePlay);
  }

  cells() {
    const moving = this.length > 1 ? [this.playButton, this.input] : [h("span"), h("span")];
    return [h("span.name", { title: this.name }, this.name), ...moving, this.text, this.count];
  }

  /** @param {number} length */
  setLength(length) {
    this.length = length;
    this.input.max = String(length - 1);
    this.input.setAttribute("aria-valuemax", this.input.max);
  }

  /**
   * @param {number} position
   * @param {string} coordinate
   */
  describe(position, coordinate) {
    this.coordinate = coordinate;
    if (!focusWithin(this.text)) this.text.value = coordinate;
    // It only ever widens, so that the slider stays still while it is dragged.
    this.longest = Math.max(this.longest, Math.min(LONGEST_POSITION, coordinate.length));
    this.text.style.width = `calc(${this.longest}ch + 22px)`;
    this.input.setAttribute("aria-valuenow", String(position));
    this.input.setAttribute("aria-valuetext", coordinate);
    this.count.textContent = `${position} / ${this.length - 1}`;
  }

  /** @param {boolean} playing */
  setPlaying(playing) {
    this.playButton.replaceChildren(icon(playing ? "pause" : "play"));
    this.playButton.setAttribute("aria-pressed", String(playing));
  }
}

export class Sliders {
  element = h(".sliders");
  /** @type {Map<number, SliderRow>} */
  rows = new Map();
  /** What the rows were built for. */
  layout = "";
  /** Frames a second. */
  rate = 10;
  /** @type {{ axis: number, row: SliderRow } | null} */
  playing = null;
  /** @type {MoveSlider | null} The step whose frame is awaited. */
  sent = null;
  /** @type {MoveSlider | null} The step to send after it. */
  next = null;
  /** Whether the awaited step is on screen already, since its frame was waiting. */
  isShown = false;
  /** Whether the last whole frame was for another position than the awaited one. */
  wasOvertaken = false;
  timer = 0;
  /** It changes with each press, so a drag, a held key or a play is one step of undo. */
  gesture = Math.random();

  /**
   * @param {Send} send
   * @param {WaitingFrames} waiting
   * @param {(frame: Frame) => void} showWaiting
   */
  constructor(send, waiting, showWaiting) {
    this.send = send;
    this.waiting = waiting;
    this.showWaiting = showWaiting;
    const beginGesture = () => {
      this.gesture = Math.random();
    };
    this.element.addEventListener("pointerdown", beginGesture, true);
    this.element.addEventListener("keydown", (event) => event.repeat || beginGesture(), true);
  }

  /**
   * The rows stay while only their lengths change, so a growing file does not interrupt dragging or playing.
   * @param {Slider[]} specs
   * @param {string | undefined} variable
   */
  arrange(specs, variable) {
    const layout = JSON.stringify([specs.map(({ axis, name, length }) => [axis, name, length > 1]), variable]);
    if (layout !== this.layout) {
      this.layout = layout;
      this.build(specs);
    }
    for (const { axis, length } of specs) this.rows.get(axis)?.setLength(length);
  }

  /** @param {Slider[]} specs */
  build(specs) {
    this.stop();
    this.sent = this.next = null;
    this.rows = new Map(specs.map((spec) => [spec.axis, this.row(spec)]));
    for (const { axis, length } of specs) this.rows.get(axis)?.setLength(length);
    /** @type {Array<[string, number]>} */
    const rates = RATES.map((rate) => [`${rate} fps`, rate]);
    const rateChoice = dropDown("Frames a second", rates, RATES.indexOf(this.rate), (rate) => this.setRate(rate));
    const rows = [...this.rows.values()];
    const firstMoving = rows.find((row) => row.length > 1);
    place(this.element, ...rows.map((row) => [row.cells(), row === firstMoving ? rateChoice : h("span")]));
  }

  /**
   * A dimension keeps its row, in which the user may be typing.
   * @param {Slider} spec
   */
  row(spec) {
    const { axis } = spec;
    const old = this.rows.get(axis);
    if (old?.name === spec.name) return old;
    return new SliderRow(spec, {
      slide: (position) => {
        this.stop();
        this.go(axis, position);
      },
      jump: (text) => {
        this.stop();
        this.send({ action: "jump", axis, text });
      },
      togglePlay: () => (this.playing?.axis === axis ? this.stop() : this.play(axis)),
    });
  }

  /**
   * Only one position that has yet to be drawn is on its way at a time, so frames are dropped and never queue up.
   * @param {number} axis
   * @param {number} position
   */
  go(axis, position) {
    this.next = { action: "step", axis, position, gesture: this.gesture, rate: this.playing ? this.rate : 0 };
    if (!this.sent || (this.isShown && this.waiting.positions(axis).includes(position))) this.sendNext();
  }

  sendNext() {
    clearTimeout(this.timer);
    [this.sent, this.next] = [this.next, null];
    if (!this.sent) return;
    const frame = this.waiting.takeStep(this.sent.axis, this.sent.position);
    this.isShown = Boolean(frame);
    if (frame) this.showWaiting(frame);
    this.send(this.sent);
    const overtake = () => {
      if (this.next && !this.playing) this.sendNext();
      else this.timer = setTimeout(overtake, PATIENCE_MS);
    };
    this.timer = setTimeout(overtake, PATIENCE_MS);
  }

  /**
   * @param {Frame} frame
   * @param {boolean} isAnswer Whether it is a whole frame that Python has just sent.
   */
  show({ index = [], positions = [] }, isAnswer) {
    const overtaken = this.sent !== null && index[this.sent.axis] !== this.sent.position;
    // After two frames for other positions, the awaited one is not coming.
    const isOver = isAnswer && (!overtaken || this.wasOvertaken);
    this.wasOvertaken = overtaken && isAnswer && !this.wasOvertaken;
    const awaited = isOver ? this.next : this.sent;
    for (const [axis, row] of this.rows) {
      const position = index[axis] ?? 0;
      if (awaited?.axis !== axis || this.playing) row.input.valueAsNumber = position;
      row.describe(position, positions[axis] ?? "");
    }
    if (isOver) this.sendNext();
  }

  /** @param {number} rate */
  setRate(rate) {
    this.rate = rate;
    if (this.playing) this.play(this.playing.axis);
  }

  /** @param {number} axis */
  play(axis) {
    this.stop();
    const row = this.rows.get(axis);
    if (!row) return;
    const playing = { axis, row };
    this.playing = playing;
    row.setPlaying(true);
    const period = 1000 / this.rate;
    /** When the frame on screen was due. */
    let dueAt = performance.now();
    /** @param {number} now */
    const tick = (now) => {
      if (this.playing !== playing || !this.element.isConnected) return;
      requestAnimationFrame(tick);
      const from = row.input.valueAsNumber;
      const count = this.stepsToPlay(axis, from, row.length, Math.floor((now - dueAt) / period));
      if (count < 1) return;
      // A late frame puts off those after it, which would otherwise be skipped although they have been drawn.
      dueAt = Math.max(dueAt + count * period, now - period / 2);
      if (count % row.length) this.go(axis, (from + count) % row.length);
    };
    requestAnimationFrame(tick);
  }

  /**
   * How far a play goes now: as far as is due or, while frames are drawn ahead, to the last of those that is due.
   * @param {number} axis
   * @param {number} from
   * @param {number} length
   * @param {number} due
   */
  stepsToPlay(axis, from, length, due) {
    if (!this.waiting.willPlay(axis)) return this.sent ? 0 : due;
    if (this.sent && !this.isShown) return 0;
    let count = 0;
    for (const position of this.waiting.positions(axis)) {
      const further = (position - from + length) % length;
      if (further > due || further <= count) break;
      count = further;
    }
    return count;
  }

  stop() {
    if (!this.playing) return;
    this.playing.row.setPlaying(false);
    this.playing = this.next = null;
  }
}
