// The frames that Python has drawn ahead. A step shows one at once, and Python's own frame then confirms it.
import { lastAction } from "./channel.js";

/** @import { Send } from "./controls.js" */
/** @import { Frame, HoverAnswer, Run } from "./messages.js" */

/** @param {Frame} frame */
const serialsOf = (frame) => (frame.panes ?? []).map((pane) => pane.serial).join();

export class WaitingFrames {
  /** @type {Run | null} */
  run = null;
  /** @type {Frame[]} In the order of their steps. Each stays until Python has reached it. */
  frames = [];
  /** How many of those have been shown or passed. */
  passed = 0;
  /** @type {Frame} Python's last frame. */
  confirmed = {};
  /** @type {WeakMap<Frame, HoverAnswer>} What will lie under the pointer. */
  readouts = new WeakMap();
  /** The last action that Python has been asked to echo. */
  asked = 0;
  /** The last that it has echoed. */
  echoed = 0;

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
  }

  /** No frame is shown after an action that Python has yet to answer, since that may have made it void. */
  get isValid() {
    return this.echoed === lastAction();
  }

  askForEcho() {
    if (this.asked === lastAction()) return;
    this.asked = lastAction();
    this.send({ action: "echo", token: this.asked });
  }

  /**
   * Another page that shows the same explorer has tokens of its own.
   * @param {number} token
   */
  takeEcho(token) {
    if (token === this.asked) this.echoed = token;
  }

  /** @param {Run | null | undefined} run */
  setRun(run = null) {
    if (run?.number !== this.run?.number) [this.frames, this.passed] = [[], 0];
    this.run = run;
    if (run) this.askForEcho();
  }

  /**
   * @param {Frame} frame
   * @param {number} run
   */
  add(frame, run) {
    const whole = run === this.run?.number && this.whole(frame);
    if (!whole) return;
    this.frames.push(whole);
    this.askForEcho();
  }

  /**
   * Takes Python's frame. It is `null` if a later one is on screen, and `undefined` if a picture of it never came.
   * @param {Frame} frame
   */
  confirm(frame) {
    const whole = this.whole(frame);
    if (!whole) return undefined;
    this.confirmed = whole;
    /** @param {Frame} each */
    const serial = ({ panes, active = 0 }) => panes?.[active]?.serial ?? 0;
    const reached = this.frames.filter((each) => serial(each) <= serial(whole)).length;
    this.frames = this.frames.slice(reached);
    this.passed = Math.max(0, this.passed - reached);
    return this.passed ? null : whole;
  }

  /**
   * A picture travels once. The frames that have it again name it by its pane's serial.
   * @param {Frame} frame
   * @returns {Frame | undefined}
   */
  whole(frame) {
    if (!frame.panes?.some((pane) => pane.was_sent)) return frame;
    const known = [this.confirmed, ...this.frames].flatMap(({ panes = [] }) => panes);
    const panes = frame.panes.map((pane) =>
      pane.was_sent ? { ...pane, drawn: known.find(({ serial }) => serial === pane.serial)?.drawn } : pane,
    );
    return panes.every((pane) => pane.drawn || !pane.was_sent) ? { ...frame, panes } : undefined;
  }

  /**
   * The positions that wait along a slider, in the order of their steps.
   * @param {number} axis
   */
  positions(axis) {
    if (axis !== this.run?.axis || !this.isValid) return [];
    return this.frames.slice(this.passed).map(({ index }) => index?.[axis] ?? 0);
  }

  /**
   * Whether the frames for playing along this slider will come without being asked for.
   * @param {number} axis
   */
  willPlay(axis) {
    return axis === this.run?.axis && this.run.stride === 1 && this.isValid;
  }

  /**
   * The frame for a slider's position, which is to be shown now.
   * @param {number} axis
   * @param {number} position
   */
  takeStep(axis, position) {
    return this.take(this.positions(axis).indexOf(position));
  }

  /**
   * The same, for a click that moves the cross-hair.
   * @param {{ x: number, y: number }} point
   */
  takeClick({ x, y }) {
    return this.take(this.isValid && this.run?.click?.[0] === x && this.run.click[1] === y ? 0 : -1);
  }

  /** @param {number} skipped How many that wait come before it, or -1 if it is not there. */
  take(skipped) {
    const frame = skipped < 0 ? undefined : this.frames[this.passed + skipped];
    if (frame) this.passed += skipped + 1;
    return frame;
  }

  /**
   * Whether a readout is of the frame on screen. One of a frame that waits is kept for it.
   * @param {HoverAnswer} answer
   * @param {Frame} shown
   */
  sortReadout(answer, shown) {
    const serials = answer.serials?.join() ?? serialsOf(shown);
    for (const frame of this.frames) if (serialsOf(frame) === serials) this.readouts.set(frame, answer);
    return serials === serialsOf(shown);
  }

  /** For when the pointer has moved. */
  forgetReadouts() {
    this.readouts = new WeakMap();
  }
}
