// Runs components in a page that Panel did not build, and gives each the few methods that Panel would.
// bridge.py is the other end. A notebook loads this file alone, so it imports nothing but types.

/** @import { BokehJS, Holder } from "./bokeh.js" */
/** @import { Model } from "./channel.js" */
/** @import { ComponentSource, Encoded, FromBridge, Sources, ToBridge, ToComponent, ToScript } from "./messages.js" */
/** @typedef {(content: FromBridge, buffers: ArrayBufferView[]) => void} Receive */
/** @typedef {{ render(context: { model: Model }): HTMLElement }} Script */

// The page's own `Bokeh` is left to a notebook's other plots, which load more parts into it.
globalThis.h5ncBokehs ??= {};
const bokehs = globalThis.h5ncBokehs;

/**
 * Lab's extension says here which folder its explorer serves, so that a notebook makes only links that open.
 * @param {string} root
 */
export function setJupyterRoot(root) {
  document.body.dataset.h5ncRoot = root;
}

export function loadedVersions() {
  return Object.keys(bokehs);
}

/** @param {BokehJS} bokeh One that the page has loaded for the explorer alone. */
export function addBokeh(bokeh) {
  bokehs[bokeh.version] = bokeh;
}

/** @type {Receive} */
export const loadBokeh = ({ version }, [bytes]) => {
  if (bokehs[version]) return;
  const scope = /** @type {{ Bokeh: BokehJS }} */ ({});
  new Function(new TextDecoder().decode(bytes)).call(scope);
  bokehs[version] = scope.Bokeh;
};

/**
 * @param {BokehJS} bokeh
 * @param {Encoded} content
 * @param {ArrayBufferView[]} buffers
 */
function decode(bokeh, { data, ids }, buffers) {
  const { Deserializer } = bokeh.require("core/serialization/deserializer");
  const copies = buffers.map(({ buffer, byteOffset, byteLength }) => buffer.slice(byteOffset, byteOffset + byteLength));
  const byId = new Map(copies.map((copy, at) => [ids[at], copy]));
  return /** @type {Sources | ToComponent} */ (new Deserializer(null).decode(JSON.parse(data), byId));
}

/** @type {Map<string, Promise<Script>>} By their text. A second tab then finds its scripts compiled. */
const scripts = new Map();

/**
 * @param {string} script
 * @param {string} version That of the BokehJS that the script knows as `Bokeh`.
 */
function importScript(script, version) {
  const text = `const Bokeh = globalThis.h5ncBokehs[${JSON.stringify(version)}];\n${script}`;
  let imported = scripts.get(text);
  if (!imported) {
    const url = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
    imported = import(/* webpackIgnore: true */ url).finally(() => URL.revokeObjectURL(url));
    scripts.set(text, imported);
  }
  return imported;
}

/** A component in its own shadow root. */
class Mounted {
  element = document.createElement("div");
  shadow = this.element.attachShadow({ mode: "open" });
  /** @type {Array<(message: ToScript) => void>} */
  listeners = [];
  /** @type {ToScript[] | null} What has come before its script has run. */
  early = [];

  /**
   * @param {ComponentSource} source
   * @param {string} version
   */
  constructor(source, version) {
    this.source = source;
    this.version = version;
    this.element.style.position = "relative";
  }

  /**
   * @param {(content: ToBridge) => void} send
   * @param {Map<string, Mounted>} all
   */
  async render(send, all) {
    const { name, script, styles } = this.source;
    const { render } = await importScript(script, this.version);
    if (!all.has(name)) return; // It was removed meanwhile.
    /** @type {Model} */
    const model = {
      on: (_event, callback) => this.listeners.push(callback),
      // A script begins by asking for its state, which is on its way already.
      send_msg: (message) => (this.early && message.action === "ready") || send({ name, message }),
      get_child: (child) => all.get(child)?.element,
    };
    this.shadow.append(Object.assign(document.createElement("style"), { textContent: styles }), render({ model }));
    /** @type {ToScript[]} */
    const early = this.early ?? [];
    this.early = null;
    for (const message of early) this.receive(message);
  }

  /** @param {ToScript} message */
  receive(message) {
    if (this.early) this.early.push(message);
    else for (const listener of this.listeners) listener(message);
  }

  /** Bokeh keeps every plot in a list of its own, from which this component's must go. */
  remove() {
    const documents = bokehs[this.version]?.documents ?? [];
    for (const { view } of /** @type {NodeListOf<Holder>} */ (this.shadow.querySelectorAll(".holder"))) {
      if (!view || !documents.includes(view.model.document)) continue;
      documents.splice(documents.indexOf(view.model.document), 1);
      view.model.document.clear();
    }
    this.element.remove();
  }
}

/**
 * Fills the element with a component and its children.
 * @param {HTMLElement} element
 * @param {(content: ToBridge) => void} send
 * @param {(message: ToScript) => void} overhear It is shown every message to the components.
 * @returns {{ receive: Receive, remove(): void }}
 */
export function mount(element, send, overhear = () => {}) {
  const id = String(Math.random());
  /** @type {Map<string, Mounted>} */
  const components = new Map();

  /**
   * @param {ComponentSource[]} sources
   * @param {string} version
   */
  function build(sources, version) {
    for (const source of sources) components.set(source.name, new Mounted(source, version));
    for (const component of components.values()) component.render(send, components);
    const outermost = components.get("")?.element;
    if (!outermost) return;
    outermost.style.height = "100%";
    element.replaceChildren(outermost);
  }

  send({ mount: id, loaded: loadedVersions(), root: document.body.dataset.h5ncRoot ?? "" });
  return {
    receive(content, buffers) {
      if (!("data" in content)) {
        loadBokeh(content, buffers);
        return;
      }
      const bokeh = bokehs[content.version];
      if (!bokeh) return; // It is for another mount, which came first.
      const data = decode(bokeh, content, buffers);
      if ("message" in data) {
        overhear(data.message);
        components.get(data.name)?.receive(data.message);
      } else if (data.mount === id) {
        build(data.components, content.version);
      }
    },
    remove() {
      for (const component of components.values()) component.remove();
      components.clear();
    },
  };
}

/**
 * What this file uses of JupyterLab's connection to a kernel.
 * @typedef {{ connect(callback: () => void): void, disconnect(callback: () => void): void }} Signal
 * @typedef {{ status: string, connectionStatus: string, isDisposed: boolean }
 *   & Record<"statusChanged" | "connectionStatusChanged" | "disposed", Signal>} Kernel
 */

/**
 * What this file uses of an ipywidget's model.
 * @typedef {object} WidgetModel
 * @property {(content: ToBridge) => void} send
 * @property {(name: "_style") => Record<string, string> | undefined} get
 * @property {(event: "msg:custom", callback: Receive) => void} on
 * @property {(event: "msg:custom", callback: Receive) => void} off
 * @property {{ kernel?: Kernel | null }} [widget_manager] Only JupyterLab's has a kernel.
 */

/**
 * Shares the keys and the mouse with the notebook around the element.
 * @param {HTMLElement} element
 * @param {AbortSignal} signal It ends the sharing.
 */
function shareInput(element, signal) {
  /** @param {Event} event */
  const isOnPicture = (event) => event.composedPath().some((each) => each instanceof Element && each.matches(".room"));
  /** @param {KeyboardEvent} event */
  const suppressShortcutsButSave = ({ ctrlKey, metaKey, key }) => {
    const isSave = (ctrlKey || metaKey) && key?.toLowerCase() === "s";
    // To the notebook, the focus is on this shadow host, whose own shortcuts no ancestor can suppress.
    element.firstElementChild?.toggleAttribute("data-lm-suppress-shortcuts", !isSave);
  };
  // On the window, because Notebook 7 takes its shortcuts before they reach the element.
  addEventListener("keydown", suppressShortcutsButSave, { capture: true, signal });
  element.addEventListener("mousedown", (event) => {
    if (!event.shiftKey) return;
    event.stopPropagation(); // The notebook would select cells.
    if (isOnPicture(event)) event.preventDefault();
  });

  // The wheel scrolls the notebook until the user has clicked in the explorer, or holds Ctrl.
  let isInUse = false;
  /** @param {PointerEvent} event */
  const trackUse = ({ type }) => {
    isInUse = type === "pointerdown";
  };
  /** @param {WheelEvent} event */
  const keepWheelFromPicture = (event) => {
    if (!isInUse && !event.ctrlKey && isOnPicture(event)) event.stopPropagation();
  };
  element.addEventListener("pointerdown", trackUse, true);
  element.addEventListener("pointerleave", trackUse);
  element.addEventListener("wheel", keepWheelFromPicture, { capture: true, passive: true });
}

/**
 * Calls back whenever the kernel's state may have changed, and returns a function that stops that.
 * @param {Kernel} kernel
 * @param {(state: "connected" | "unreachable" | "ended") => void} changed
 */
function watchKernel(kernel, changed) {
  const signals = [kernel.statusChanged, kernel.connectionStatusChanged, kernel.disposed];
  const check = () => {
    if (kernel.isDisposed || /restarting|terminating|dead/.test(kernel.status)) changed("ended");
    else changed(kernel.connectionStatus === "connected" ? "connected" : "unreachable");
  };
  for (const signal of signals) signal.connect(check);
  return () => {
    for (const signal of signals) signal.disconnect(check);
  };
}

/** The same, as an ipywidget. */
export default {
  /** @param {{ model: WidgetModel, el: HTMLElement }} context */
  render({ model, el }) {
    let view = "";
    let state = "connected";
    let app = start();

    function start() {
      el.textContent = "Waiting for the kernel…";
      /** @param {ToScript} message */
      const rememberView = (message) => {
        if ("changes" in message && "frame" in message.changes) view = message.changes.frame?.link?.view ?? view;
      };
      const started = mount(el, (content) => model.send(content), rememberView);
      model.on("msg:custom", started.receive);
      return started;
    }

    function stop() {
      model.off("msg:custom", app.receive);
      app.remove();
    }

    /** @param {string} next */
    function kernelChanged(next) {
      if (next === state || state === "ended") return;
      state = next;
      stop();
      if (state === "connected") {
        app = start();
        return;
      }
      const hint = view && ` For the same view, add link=${JSON.stringify(view)}`;
      const notice = Object.assign(document.createElement("p"), { role: "alert" });
      notice.style.cssText = "margin: 1em; overflow-wrap: anywhere";
      notice.textContent =
        state === "ended"
          ? `The kernel has stopped. Run this cell again.${hint}`
          : "The kernel cannot be reached. The explorer comes back when it can.";
      el.replaceChildren(notice);
    }

    for (const [name, value] of Object.entries({ display: "block", ...model.get("_style") })) {
      if (!el.style.getPropertyValue(name)) el.style.setProperty(name, value);
    }
    const removal = new AbortController();
    shareInput(el, removal.signal);
    const kernel = model.widget_manager?.kernel;
    const stopWatching = kernel && watchKernel(kernel, kernelChanged);
    return () => {
      removal.abort();
      stopWatching?.();
      stop();
    };
  },
};
