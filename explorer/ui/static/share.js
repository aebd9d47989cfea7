// The Share menu: links, code, downloads and workspaces.
import { closeMenu, control, menu } from "./controls.js";
import { fill, focusWithin, h } from "./dom.js";
import { FigureSheet } from "./figure.js";
import { canLink, linkTo } from "./links.js";

/** @import { Channel } from "./channel.js" */
/** @import { DownloadPart, Link, ViewerAction, ViewerState } from "./messages.js" */
/** @import { Sliders } from "./sliders.js" */

const DOWNLOAD_LIFE_MS = 60_000;

export class ShareMenu {
  panel = h(".share");
  offered = h(".offered");
  element = menu("Share", this.panel);
  /** @type {ArrayBuffer[]} */
  downloadParts = [];
  /** An app that is shown twice gets each file in both places, and only the one that asked saves it. */
  awaitedDownloads = 0;

  /**
   * @param {Channel<ViewerState, ViewerAction>} channel
   * @param {Sliders} sliders An animation is saved as these are playing.
   * @param {() => Link | undefined} linkOnScreen
   */
  constructor(channel, sliders, linkOnScreen) {
    this.linkOnScreen = linkOnScreen;
    this.channel = channel;
    this.sliders = sliders;
    this.sheet = new FigureSheet(channel, (format) => this.save(format));
    channel.watch(["tools", "host", "detail"], (state) => this.show(state));
  }

  /** @param {ViewerState} state */
  show({ tools, detail, host = "notebook" }) {
    const { send } = this.channel;
    const { figures = [], formats = [], local = false } = tools ?? {};
    /** @param {string} format */
    const saveButton = (format) => shareButton(`Save as ${format}`, () => this.save(format), format.toUpperCase());
    const isDrawn = formats.length > 0;
    if (!focusWithin(this.offered)) fill(this.offered);
    fill(
      this.panel,
      isDrawn &&
        buttonSet("This view", [
          canLink(host, local) && shareButton("Copy link", () => this.offerLink()),
          local && shareButton("Copy as code", () => send({ action: "code", purpose: "values" })),
          host === "lab" && shareButton("Open in notebook", () => send({ action: "code", purpose: "notebook" })),
        ]),
      this.offered,
      buttonSet("Save the figure", [
        figures.length > 0 && shareButton("Make a figure", () => this.makeFigure(), "Make a figure…"),
        ...figures.map(saveButton),
      ]),
      buttonSet("Save the values on screen", formats.map(saveButton)),
      buttonSet(
        detail?.drawn?.free === "both" ? "Save the box's image" : "Save the curves",
        (detail?.formats ?? []).map((format) => {
          const label = `Save the ${detail?.drawn?.free === "both" ? "box's image" : "curves"} as ${format}`;
          return shareButton(label, () => this.download({ action: "save_detail", format }), format.toUpperCase());
        }),
      ),
      buttonSet("Workspace", [
        isDrawn && shareButton("Save the workspace", () => this.download({ action: "save_workspace" }), "Save"),
        control({ type: "file", label: "Open…", action: "workspace", accept: ".json" }, send),
      ]),
    );
  }

  makeFigure() {
    closeMenu(this.element);
    this.sheet.open();
  }

  /** @param {string} format */
  save(format) {
    const { playing, rate } = this.sliders;
    this.download({ action: "save", format, along: playing?.axis ?? null, rate });
  }

  /** @param {ViewerAction} action */
  download(action) {
    this.awaitedDownloads += 1;
    this.channel.send(action);
  }

  offerLink() {
    const [{ host }, link] = [this.channel.state, this.linkOnScreen()];
    if (link?.refusal) fill(this.offered, h("p", { role: "alert" }, link.refusal));
    else if (host && link) this.offer(linkTo(host, link), "The link");
  }

  /**
   * Copies the text, and shows it too, because browsers let only a secure page use the clipboard.
   * @param {string} text
   * @param {string} label
   */
  async offer(text, label) {
    const rows = Math.min(9, text.split("\n").length + 1);
    const area = h("textarea", { readonly: true, rows, "aria-label": label }, text);
    let status = `${label} is copied.`;
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      status = "Copy it from here:";
    }
    const offered = this.sheet.element.open ? this.sheet.offered : this.offered;
    offered.replaceChildren(h("p", { role: "status" }, status), area);
    area.select();
  }

  /**
   * Saves the file once its last part has come.
   * @param {DownloadPart} message
   */
  receivePart({ download, type, part, first, last }) {
    if (!this.awaitedDownloads) return;
    if (first) this.downloadParts = [];
    this.downloadParts.push(part);
    if (!last) return;
    this.awaitedDownloads -= 1;
    const href = URL.createObjectURL(new Blob(this.downloadParts.splice(0), { type }));
    h("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LIFE_MS);
  }
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} text
 */
function shareButton(label, onclick, text = label) {
  return h("button", { "aria-label": label, onclick }, text);
}

/**
 * @param {string} title
 * @param {Array<HTMLElement | false>} buttons
 */
function buttonSet(title, buttons) {
  return buttons.some(Boolean) && h("fieldset.buttons", {}, h("legend", {}, title), buttons);
}
