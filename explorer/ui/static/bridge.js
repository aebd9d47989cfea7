// Runs components in a page that Panel did not build, and gives each the few methods that Panel would.
// bridge.py is the other end. A notebook loads this file alone, so it imports nothing but types.

/** @import { BokehJS, Holder } from "./bokeh.js" */
/** @import { Model } from "./channel.js" */
/** @import { ComponentSource, Encoded, FromBridge, Sources, ToBridge, ToComponent, ToScript } from "./messages.js" */
/** @typedef {(content: FromBridge, buffers: ArrayBufferView[]) => void} Receive */

// The page's own `Bokeh` is left to a notebook's other plots, which load more parts into it.
globalThis.h5ncBokehs ??= {};
const bokehs = globalThis.h5ncBokehs;

export function loadedVersions() {
  return Object.keys(bokehs);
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

/**
 * @param {string} script
 * @param {string} version That of the BokehJS that the script knows as `Bokeh`.
 * @returns {Promise<{ render(context: { model: Model }): HTMLElement }>}
 */
async function importScript(script, version) {
  const text = `const Bokeh = globalThis.h5ncBokehs[${JSON.stringify(version)}];\n${script}`;
  const url = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  try {
    return await import(/* webpackIgnore: true */ url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** A component in its own shadow root. */
class Mounted {
  element = document.createElement("div");
  shadow = this.element.attachShadow({ mode: "open" });
  /** @type {Array<(message: ToScript) => void>} */
  listeners = [];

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
      send_msg: (message) => send({ name, message }),
      get_child: (child) => all.get(child)?.element,
    };
    this.shadow.append(Object.assign(document.createElement("style"), { textContent: styles }), render({ model }));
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

  send({ mount: id, loaded: loadedVersions() });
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
        for (const listener of components.get(data.name)?.listeners ?? []) listener(data.message);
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
 * What this file uses of an ipywidget's model.
 * @typedef {object} WidgetModel
 * @property {(content: ToBridge) => void} send
 * @property {(event: "msg:custom", callback: Receive) => void} on
 * @property {(event: "msg:custom", callback: Receive) => void} off
 */

/** The same, as an ipywidget. */
export default {
  /** @param {{ model: WidgetModel, el: HTMLElement }} context */
  render({ model, el }) {
    el.textContent = "Waiting for the kernel…";
    el.dataset.lmSuppressShortcuts = "true";
    const { receive, remove } = mount(el, (content) => model.send(content));
    model.on("msg:custom", receive);
    return () => {
      model.off("msg:custom", receive);
      remove();
    };
  },
};
