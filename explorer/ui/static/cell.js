// Runs components inside an ipywidget, and gives each the few methods that Panel would. See cell.py.
// biome-ignore-all lint/correctness/noUndeclaredVariables: cell.py defines BOKEH_VERSION.

// The page's own `Bokeh` is left to the notebook's other plots, which may load another version or more parts.
const BOKEH = `h5nc Bokeh ${BOKEH_VERSION}`;

function loadBokeh(bytes) {
  const holder = {};
  new Function(new TextDecoder().decode(bytes)).call(holder);
  return holder.Bokeh;
}

function decode({ data, ids }, buffers) {
  const { Deserializer } = globalThis[BOKEH].require("core/serialization/deserializer");
  const whole = ({ buffer, byteOffset, byteLength }) => buffer.slice(byteOffset, byteOffset + byteLength);
  return new Deserializer(null).decode(data, new Map(ids.map((id, at) => [id, whole(buffers[at])])));
}

async function importScript(script) {
  const text = `const Bokeh = globalThis[${JSON.stringify(BOKEH)}];\n${script}`;
  const url = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

class Part {
  constructor({ name, script, styles, state }, widget, parts) {
    Object.assign(this, { script, styles, listeners: [], element: document.createElement("div") });
    this.element.style.position = "relative";
    this.model = {
      ...state,
      on: (event, callback) => this.listeners.push([event, callback]),
      send_msg: (message) => widget.send({ name, message }),
      get_child: (child) => parts.get(child).element,
    };
  }

  async render() {
    const { render } = await importScript(this.script);
    const style = Object.assign(document.createElement("style"), { textContent: this.styles });
    this.element.attachShadow({ mode: "open" }).append(style, render({ model: this.model }));
  }

  receive({ changes, message }) {
    Object.assign(this.model, changes);
    for (const [event, callback] of this.listeners) {
      if (changes ? event in changes : event === "msg:custom") callback(message);
    }
  }
}

function render({ model: widget, el }) {
  const view = String(Math.random());
  const parts = new Map();

  function receive(content, buffers) {
    if (content.bokeh) globalThis[BOKEH] ??= loadBokeh(buffers[0]);
    if (!content.data || !globalThis[BOKEH]) return;
    const data = decode(content, buffers);
    if (data.view !== view) return parts.get(data.name)?.receive(data);
    for (const each of data.parts) parts.set(each.name, new Part(each, widget, parts));
    const { element } = parts.get("");
    Object.assign(element.style, { height: "100%", outline: "1px solid #8884", outlineOffset: "-1px" });
    el.replaceChildren(element);
    for (const part of parts.values()) part.render();
  }

  el.textContent = "Waiting for the kernel…";
  el.dataset.lmSuppressShortcuts = "true";
  widget.on("msg:custom", receive);
  widget.send({ view, needsBokeh: !globalThis[BOKEH] });
  return () => widget.off("msg:custom", receive);
}

export default { render };
