// Runs components in a page that Panel did not build, and gives each the few methods that Panel would. See bridge.py.

// By version. The page's own `Bokeh` is left to a notebook's other plots, which load more parts into it.
const bokehs = (globalThis.h5ncBokehs ??= {});

export function loadedVersions() {
  return Object.keys(bokehs);
}

export function loadBokeh({ version }, [bytes]) {
  if (bokehs[version]) return;
  const holder = {};
  new Function(new TextDecoder().decode(bytes)).call(holder);
  bokehs[version] = holder.Bokeh;
}

function decode({ version, data, ids }, buffers) {
  const { Deserializer } = bokehs[version].require("core/serialization/deserializer");
  const whole = ({ buffer, byteOffset, byteLength }) => buffer.slice(byteOffset, byteOffset + byteLength);
  return new Deserializer(null).decode(JSON.parse(data), new Map(ids.map((id, at) => [id, whole(buffers[at])])));
}

async function importScript(script, version) {
  const text = `const Bokeh = globalThis.h5ncBokehs[${JSON.stringify(version)}];\n${script}`;
  const url = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  try {
    return await import(/* webpackIgnore: true */ url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

class Part {
  constructor({ name, script, styles, state }, version, send, parts) {
    Object.assign(this, { script, styles, version, listeners: [], element: document.createElement("div") });
    this.element.style.position = "relative";
    this.root = this.element.attachShadow({ mode: "open" });
    this.model = {
      ...state,
      on: (event, callback) => this.listeners.push([event, callback]),
      send_msg: (message) => send({ name, message }),
      get_child: (child) => parts.get(child).element,
    };
  }

  render({ render }) {
    const style = Object.assign(document.createElement("style"), { textContent: this.styles });
    this.root.append(style, render({ model: this.model }));
  }

  receive({ changes, message }) {
    Object.assign(this.model, changes);
    for (const [event, callback] of this.listeners) {
      if (changes ? event in changes : event === "msg:custom") callback(message);
    }
  }

  // Bokeh keeps every plot in lists of its own.
  remove() {
    const { documents } = bokehs[this.version];
    for (const { view } of this.root.querySelectorAll(".holder")) {
      const at = documents.indexOf(view?.model.document);
      if (at >= 0) documents.splice(at, 1)[0].clear();
    }
    this.element.remove();
  }
}

// Fills the element. `hear` gets what each component does, and keeps it from the component by returning true.
export function mount(element, send, hear = () => false) {
  const view = String(Math.random());
  const parts = new Map();

  async function build(described, version) {
    for (const each of described) parts.set(each.name, new Part(each, version, send, parts));
    const modules = await Promise.all(described.map(({ script }) => importScript(script, version)));
    if (!parts.size) return;
    parts.get("").element.style.height = "100%";
    element.replaceChildren(parts.get("").element);
    for (const [at, { name }] of described.entries()) parts.get(name).render(modules[at]);
  }

  send({ view, loaded: loadedVersions() });
  return {
    receive(content, buffers) {
      if (!content.data) return loadBokeh(content, buffers);
      if (!bokehs[content.version]) return; // For another view, which came first.
      const data = decode(content, buffers);
      if (data.view === view) {
        for (const { name, state } of data.parts) hear({ name, changes: state });
        build(data.parts, content.version);
      } else if (!hear(data)) parts.get(data.name)?.receive(data);
    },
    remove() {
      for (const part of parts.values()) part.remove();
      parts.clear();
    },
  };
}

// As an ipywidget.
export default {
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
