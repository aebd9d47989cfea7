// A slider for each dimension that is not on screen, and playing along one.
import { fill, h, icon, iconButton } from "./dom.js";

const RATES = [1, 2, 5, 10, 20, 30, 60];
const PATIENCE_MS = 120; // A slower frame is overtaken by the next position.

export class Sliders {
  constructor(send) {
    Object.assign(this, { send, rows: new Map(), rate: 10, playing: null, sent: null, next: null });
    this.element = h(".sliders");
  }

  arrange(specs, layout) {
    const key = JSON.stringify([specs.map(({ axis, name, length }) => [axis, name, length > 1]), layout]);
    if (key !== this.key) {
      this.key = key;
      this.stop();
      this.sent = this.next = null;
      this.rows = new Map(specs.map((spec) => [spec.axis, this.row(spec)]));
      const rate = h(
        "select",
        { "aria-label": "Frames a second", title: "Frames a second", onchange: () => this.setRate(RATES[rate.selectedIndex]) },
        RATES.map((each) => h("option", { selected: each === this.rate }, `${each} fps`)),
      );
      const first = [...this.rows.values()].find((row) => row.length > 1);
      fill(this.element, [...this.rows.values()].map((row) => [...row.cells, row === first ? rate : h("span")]));
    }
    for (const { axis, length } of specs) {
      Object.assign(this.rows.get(axis), { length }).input.max = length - 1;
      this.rows.get(axis).input.setAttribute("aria-valuemax", length - 1);
    }
  }

  row({ axis, name, length }) {
    const props = { type: "range", role: "slider", min: 0, max: length - 1, step: 1, value: 0, "aria-label": name, "aria-valuemin": 0 };
    const input = h("input", { ...props, oninput: () => (this.stop(), this.go(axis, input.valueAsNumber)) });
    const text = h("input.position", {
      type: "text",
      "aria-label": `Go to ${name}`,
      title: "Type a date or a coordinate, or #index",
      onfocus: () => text.select(),
      onblur: () => (text.value = this.rows.get(axis)?.position ?? ""),
      onkeydown: (event) => {
        if (event.key !== "Enter") return;
        this.stop();
        this.send("jump", { axis, text: text.value });
        text.blur();
      },
    });
    const play = iconButton("play", `Play along ${name}`, () => (this.playing?.axis === axis ? this.stop() : this.play(axis)));
    const count = h("span.count");
    const cells = length > 1 ? [play, input] : [h("span"), h("span")];
    return { input, text, play, count, length, cells: [h("span.name", { title: name }, name), ...cells, text, count] };
  }

  // Only one position is on its way at a time, so frames are dropped and never queue up.
  go(axis, position) {
    this.next = { axis, position };
    if (!this.sent) this.flush();
  }

  flush() {
    clearTimeout(this.timer);
    [this.sent, this.next] = [this.next, null];
    if (!this.sent) return;
    this.send("step", this.sent);
    const impatient = () => (this.next && !this.playing ? this.flush() : (this.timer = setTimeout(impatient, PATIENCE_MS)));
    this.timer = setTimeout(impatient, PATIENCE_MS);
  }

  show({ index = [], positions = [], partial }) {
    const overtaken = this.sent && index[this.sent.axis] !== this.sent.position;
    if (!partial && (!overtaken || this.wasOvertaken)) this.flush();
    this.wasOvertaken = overtaken && !partial && !this.wasOvertaken;
    for (const [axis, row] of this.rows) {
      if (this.sent?.axis !== axis || this.playing) row.input.value = index[axis];
      row.position = positions[axis];
      if (row.text.getRootNode().activeElement !== row.text) row.text.value = row.position;
      row.input.setAttribute("aria-valuenow", index[axis]);
      row.input.setAttribute("aria-valuetext", row.position);
      row.count.textContent = `${index[axis]} / ${row.length - 1}`;
    }
  }

  setRate(rate) {
    this.rate = rate;
    if (this.playing) this.play(this.playing.axis);
  }

  play(axis) {
    this.stop();
    const row = this.rows.get(axis);
    const playing = (this.playing = { axis });
    const [from, began] = [row.input.valueAsNumber, performance.now()];
    let last = from;
    row.play.replaceChildren(icon("pause"));
    row.play.setAttribute("aria-pressed", "true");
    const tick = () => {
      if (this.playing !== playing || !this.element.isConnected) return;
      const position = (from + Math.floor(((performance.now() - began) * this.rate) / 1000)) % row.length;
      if (position !== last) this.go(axis, (last = position));
      requestAnimationFrame(tick);
    };
    tick();
  }

  stop() {
    const button = this.rows.get(this.playing?.axis)?.play;
    button?.replaceChildren(icon("play"));
    button?.setAttribute("aria-pressed", "false");
    if (this.playing) this.next = null;
    this.playing = null;
  }
}
