// The sheet on which a figure is made: its settings, a preview of the very file, and the ways to take it away.
import { fieldsets } from "./controls.js";
import { fill, fillIfChanged, h, place } from "./dom.js";
import { iconButton } from "./icons.js";

/** @import { Channel } from "./channel.js" */
/** @import { ViewerAction, ViewerState } from "./messages.js" */

export class FigureSheet {
  settings = h(".settings");
  image = h("img", { alt: "Preview of the figure" });
  size = h("p.size", { role: "status" });
  mistake = h("p.refusal", { role: "alert" });
  offered = h(".copied");
  buttons = h("footer");
  preview = h(".preview", {}, this.size);

  /**
   * @param {Channel<ViewerState, ViewerAction>} channel
   * @param {(format: string) => void} save
   */
  constructor(channel, save) {
    this.channel = channel;
    this.save = save;
    const close = iconButton("close", "Close the figure", () => this.element.close());
    /** @type {HTMLDialogElement} */
    this.element = h(
      "dialog.figureSheet",
      { "aria-label": "Figure", onclose: () => channel.send({ action: "figure_sheet", open: false }) },
      h("header", {}, h("h2", {}, "Figure"), this.mistake, close),
      h(".body", {}, this.settings, this.preview),
      this.offered,
      this.buttons,
    );
    channel.watch(["figure", "tools", "notices"], (state) => this.show(state));
    channel.watch(["preview"], (state) => this.showPreview(state));
  }

  open() {
    this.element.showModal();
    this.channel.send({ action: "figure_sheet", open: true });
  }

  /** @param {ViewerState} state */
  show({ figure, tools, notices }) {
    const { send } = this.channel;
    fillIfChanged(this.settings, figure, () => {
      fill(this.offered);
      return fieldsets(figure ?? [], send);
    });
    fill(this.mistake, figure && notices?.notes.join(" "));
    /**
     * @param {string} label
     * @param {() => void} onclick
     */
    const button = (label, onclick) => h("button", { "aria-label": label, onclick }, label);
    fillIfChanged(this.buttons, [Boolean(figure), tools?.local], () => [
      figure && ["pdf", "png", "svg"].map((format) => button(`Save ${format.toUpperCase()}`, () => this.save(format))),
      figure &&
        tools?.local && [
          button("Copy the command", () => send({ action: "code", purpose: "figure_command" })),
          button("Copy the code", () => send({ action: "code", purpose: "figure_code" })),
        ],
    ]);
  }

  /** @param {ViewerState} state */
  showPreview({ preview }) {
    this.preview.setAttribute("aria-busy", String(!preview || preview.stale));
    if (preview?.stale) return;
    URL.revokeObjectURL(this.image.src);
    if (preview?.png) this.image.src = URL.createObjectURL(new Blob([preview.png], { type: "image/png" }));
    place(this.preview, preview?.png && this.image, this.size);
    fill(this.size, preview?.about);
  }
}
