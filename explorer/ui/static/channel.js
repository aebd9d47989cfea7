// A component's one line to Python: state and answers come in as messages, and actions go out.

/** @import { Action, Answer, State, ToScript } from "./messages.js" */

/**
 * What the scripts use of the model that Panel gives a component. bridge.js provides the same.
 * @typedef {object} Model
 * @property {(event: "msg:custom", callback: (message: ToScript) => void) => void} on
 * @property {(message: Action) => void} send_msg
 * @property {(name: string) => HTMLElement | undefined} get_child
 */

/** These never change how a frame is drawn. */
const STEPPING = ["step", "hover", "hover_detail", "press", "echo"];

/** It is another number after each action that may change the frames. The components share it through the page. */
export function lastAction() {
  return globalThis.h5ncLastAction ?? 0;
}

/**
 * @template {State} S
 * @template {Action} A
 */
export class Channel {
  /** It is empty until Python has answered "ready". */
  state = /** @type {S} */ ({});
  /** @type {(answer: Answer) => void} */
  onAnswer = () => {};
  /** @type {Array<[Array<keyof S>, () => void]>} */
  watchers = [];

  /** @param {Model} model */
  constructor(model) {
    /** @type {(action: A) => void} */
    this.send = (action) => {
      if (!STEPPING.includes(action.action)) globalThis.h5ncLastAction = Math.random();
      model.send_msg(action);
    };
    model.on("msg:custom", (message) => this.receive(message));
    // Messages arrive later than this, so the component has added its watchers by then.
    model.send_msg({ action: "ready" });
  }

  /**
   * Calls `show` with the state now, and whenever one of these parts of it changes.
   * @param {Array<keyof S>} names
   * @param {(state: S) => void} show
   */
  watch(names, show) {
    this.watchers.push([names, () => show(this.state)]);
    show(this.state);
  }

  /** @param {ToScript} message */
  receive(message) {
    if (!("changes" in message)) {
      this.onAnswer(message);
      return;
    }
    Object.assign(this.state, message.changes);
    for (const [names, show] of this.watchers) {
      if (names.some((name) => name in message.changes)) show();
    }
  }
}
