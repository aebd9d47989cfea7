import type { Message } from "@lumino/messaging";
import { Widget } from "@lumino/widgets";
import { answers, type Place, pageAddress } from "./server";

type PageMessage = ({ type: "view" } & Place) | { type: "notebook"; code: string };

interface PageWindow extends Window {
  Bokeh?: { documents: { on_event(name: string, callback: () => void): void }[] };
}

const RESTART_MS = 30_000;
/** A second stop within this time is likely the view's own doing, so restarting it would never end. */
const STEADY_MS = 20_000;

/** The explorer's page. It loads when first seen, and comes back to the same view if its process dies. */
export class Frame extends Widget {
  onMoved: (place: Place) => void = () => {};
  onNotebook: (code: string) => void = () => {};

  private readonly notice = document.createElement("div");
  private iframe: HTMLIFrameElement | null = null;
  private recoveredAt = -Infinity;

  constructor(public place: Place) {
    super();
    this.addClass("h5nc-Frame");
    this.notice.className = "h5nc-Frame-notice";
    this.notice.setAttribute("role", "status");
    this.node.append(this.notice);
  }

  go(place: Place): void {
    this.place = place;
    this.onMoved(place);
    this.unload();
    if (this.isVisible) this.load();
  }

  handleEvent(event: MessageEvent<{ h5nc?: PageMessage } | null>): void {
    const message = event.source === this.iframe?.contentWindow && event.origin === location.origin && event.data?.h5nc;
    if (!message) return;
    if (message.type === "notebook") {
      this.onNotebook(message.code);
    } else if (message.type === "view") {
      this.place = { file: message.file, view: message.view };
      this.onMoved(this.place);
    }
  }

  protected onAfterAttach(_: Message): void {
    window.addEventListener("message", this);
    this.update();
  }

  protected onBeforeDetach(_: Message): void {
    window.removeEventListener("message", this);
    this.unload();
  }

  protected onAfterShow(_: Message): void {
    this.update();
  }

  protected onUpdateRequest(_: Message): void {
    if (this.isVisible && !this.iframe) this.load();
  }

  protected onActivateRequest(_: Message): void {
    this.node.tabIndex = -1;
    (this.iframe ?? this.node).focus();
  }

  private load(): void {
    this.unload();
    const iframe = document.createElement("iframe");
    Object.assign(iframe, { title: "HDF5 and netCDF explorer", src: pageAddress(this.place) });
    iframe.addEventListener("load", () => void this.watch(iframe));
    this.iframe = iframe;
    this.node.prepend(iframe);
    this.say("Starting the explorer…");
  }

  private unload(): void {
    this.iframe?.remove();
    this.iframe = null;
  }

  private async watch(iframe: HTMLIFrameElement): Promise<void> {
    // Jupyter's login may lead to another site, whose document is out of reach.
    const bokeh = iframe.contentDocument && (iframe.contentWindow as PageWindow).Bokeh;
    if (bokeh) this.notice.hidden = true;
    const deadline = Date.now() + RESTART_MS;
    while (bokeh?.documents.length === 0 && this.iframe === iframe && Date.now() < deadline) {
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    const connected = bokeh?.documents[0];
    if (connected) connected.on_event("connection_lost", () => void this.recover(iframe));
    else await this.recover(iframe);
  }

  private async recover(iframe: HTMLIFrameElement): Promise<void> {
    if (this.iframe !== iframe) return;
    if (Date.now() - this.recoveredAt < STEADY_MS) {
      this.say("The explorer stopped again. Jupyter's log may say why.", true);
      return;
    }
    this.say("The explorer stopped. Starting it again…");
    const back = await answers(RESTART_MS);
    if (this.iframe !== iframe) return;
    if (back) {
      this.recoveredAt = Date.now();
      this.load();
    } else {
      this.say("The explorer cannot be reached. Check that Jupyter is running, and its log.", true);
    }
  }

  private say(text: string, retry = false): void {
    const button = document.createElement("button");
    Object.assign(button, { className: "jp-mod-styled jp-mod-accept", textContent: "Try again" });
    button.addEventListener("click", () => this.load());
    this.notice.replaceChildren(text, ...(retry ? [button] : []));
    this.notice.hidden = false;
  }
}
