// The formula bar, with its completions and its mistakes, and the Compute menu that writes into it.
import { closeMenu, menu } from "./controls.js";
import { fill, focusWithin, h } from "./dom.js";

/** @import { Channel } from "./channel.js" */
/** @import { Button, Completions, FormulaAnswer, ViewerAction, ViewerState } from "./messages.js" */

export class FormulaBar {
  input = h("input", {
    type: "text",
    role: "combobox",
    spellcheck: "false",
    autocomplete: "off",
    placeholder: "A variable or a formula",
    "aria-label": "Formula",
    "aria-autocomplete": "list",
    "aria-controls": "completions",
  });
  list = h(".completions", { id: "completions", role: "listbox", "aria-label": "Completions" });
  mistake = h("p.mistake", { role: "alert", hidden: true });
  entries = h(".compute");
  menu = menu("Compute", this.entries);
  element = h(".formula", {}, h(".entry", {}, this.input, this.list, this.mistake), this.menu);
  /** @type {Completions | null} */
  offered = null;
  /** The position of the completion that the arrow keys are on, or -1. */
  active = -1;
  /** The formula of what is on screen. */
  shown = "";
  /** Whether the bar has text that was typed and has not been drawn. */
  isEdited = false;
  /** What the Compute menu was last asked about. */
  subject = "";

  /** @param {Channel<ViewerState, ViewerAction>} channel */
  constructor(channel) {
    this.send = channel.send;
    this.input.addEventListener("input", () => this.typed());
    this.input.addEventListener("keydown", (event) => this.press(event));
    this.input.addEventListener("blur", () => {
      this.offer(null);
      if (!this.isEdited) this.input.value = this.shown;
    });
    this.menu.addEventListener("toggle", () => this.askForEntries());
    this.offer(null);
    channel.watch(["formula"], ({ formula }) => this.show(formula ?? null));
    channel.watch(["tools", "frame"], ({ tools, frame }) => {
      this.menu.hidden = !tools?.computes;
      if (!this.menu.open) return;
      const subject = JSON.stringify([tools, frame?.panes?.[frame.active ?? 0]?.zoom]);
      if (subject !== this.subject) this.askForEntries();
      this.subject = subject;
    });
  }

  /**
   * While the bar has the focus, its text is the user's alone.
   * @param {string | null} formula
   */
  show(formula) {
    this.element.hidden = formula === null;
    this.shown = formula ?? "";
    if (!focusWithin(this.input)) this.revert();
  }

  revert() {
    this.input.value = this.shown;
    this.isEdited = false;
    this.mistake.hidden = true;
  }

  get beforeCaret() {
    return this.input.value.slice(0, this.input.selectionStart ?? 0);
  }

  typed() {
    this.isEdited = true;
    this.mistake.hidden = true;
    this.offer(null);
    this.send({ action: "complete", text: this.beforeCaret });
  }

  submit() {
    this.offer(null);
    this.isEdited = false;
    this.mistake.hidden = true;
    if (this.input.value.trim()) this.send({ action: "formula", text: this.input.value });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.isComposing) return;
    if (this.offered?.before !== this.beforeCaret) this.offer(null);
    const count = this.offered?.options.length ?? 0;
    if (count && event.key === "ArrowDown") this.offer(this.offered, (this.active + 1) % count);
    else if (count && event.key === "ArrowUp") this.offer(this.offered, (Math.max(this.active, 0) + count - 1) % count);
    else if (count && event.key === "Tab" && !event.shiftKey) this.accept(Math.max(this.active, 0));
    else if (event.key === "Enter" && this.active >= 0) this.accept(this.active);
    else if (event.key === "Enter") this.submit();
    else if (event.key === "Escape" && count) this.offer(null);
    else if (event.key === "Escape") this.revert();
    else return;
    event.preventDefault();
  }

  /**
   * @param {Completions | null} offered
   * @param {number} active
   */
  offer(offered, active = -1) {
    this.offered = offered;
    this.active = active;
    const options = (offered?.options ?? []).map((text, at) => {
      /** @param {MouseEvent} event */
      const onmousedown = (event) => {
        event.preventDefault(); // The bar keeps the focus.
        this.accept(at);
      };
      return h(
        "div",
        { id: `option-${at}`, role: "option", "aria-selected": String(at === active), onmousedown },
        text,
      );
    });
    fill(this.list, options);
    this.list.hidden = !options.length;
    this.input.setAttribute("aria-expanded", String(options.length > 0));
    this.input.setAttribute("aria-activedescendant", options[active]?.id ?? "");
    if (offered) this.pointAt(this.list, offered.before.length - offered.word.length);
    options[active]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} at */
  accept(at) {
    if (!this.offered) return;
    const { before, word, options } = this.offered;
    this.input.setRangeText(options[at] ?? word, before.length - word.length, before.length, "end");
    this.isEdited = true;
    this.offer(null);
  }

  /**
   * The bar's letters are all one width, so the styles can find a character from its number.
   * @param {HTMLElement} element
   * @param {number} column
   */
  pointAt(element, column) {
    element.style.setProperty("--place", `calc(${column}ch + ${9 - this.input.scrollLeft}px)`);
  }

  askForEntries() {
    fill(this.entries, h("p.hint", {}, "Looking…"));
    if (this.menu.open) this.send({ action: "compute_menu" });
  }

  /** @param {Button} spec */
  entry({ label, message }) {
    const formula = message.action === "formula" ? message.text : null;
    const onclick = () => {
      closeMenu(this.menu);
      if (formula === null) return this.send(message);
      this.input.value = formula;
      this.submit();
    };
    return h("button", { title: formula, onclick }, label);
  }

  /**
   * An answer to text that has changed since is dropped.
   * @param {FormulaAnswer} answer
   */
  receive(answer) {
    if ("options" in answer) {
      if (this.isEdited && focusWithin(this.input) && answer.before === this.beforeCaret) this.offer(answer);
    } else if ("entries" in answer) {
      const groups = answer.entries.map(([name, specs]) =>
        h("fieldset.buttons", {}, h("legend", {}, name), ...specs.map((spec) => this.entry(spec))),
      );
      fill(this.entries, groups.length > 0 ? groups : h("p.hint", {}, "There is nothing to compute from this view."));
    } else if (answer.text === this.input.value || !this.isEdited) {
      // The bar may have been left, and put back, before the answer came.
      if (answer.text !== this.input.value) this.input.value = answer.text;
      this.isEdited = true;
      fill(this.mistake, h("span", { title: answer.mistake }, answer.mistake));
      this.mistake.hidden = false;
      this.mistake.classList.toggle("placed", answer.column !== null);
      this.pointAt(this.mistake, answer.column ?? 0);
    }
  }
}
