import { Widget } from "@lumino/widgets";
import { mount } from "../../explorer/ui/static/bridge.js";
import type { OpenTab, ToScript } from "../../explorer/ui/static/messages.js";
import { connect } from "./connection";

const RETRY_MS = 500;
const SLOWEST_RETRY_MS = 5000;
const MOST_RETRIES = 40;
/** A second stop within this time is likely the view's own doing, so restarting it would never end. */
const STEADY_MS = 20_000;

/** The explorer. It connects when first seen, and comes back to the same view after a lost process or connection. */
export class ExplorerPanel extends Widget {
  onMoved: () => void = () => {};
  /** Called with each frame. A series is not a file, and nor is a name that is not there. */
  onShown: (file: string, isFile: boolean) => void = () => {};
  onNotebook: (code: string) => void = () => {};

  private readonly room = document.createElement("div");
  private readonly notice = document.createElement("div");
  private disconnect: (() => void) | null = null;
  private stoppedAt = -Infinity;

  constructor(public place: OpenTab) {
    super();
    this.addClass("h5nc-Panel");
    this.node.tabIndex = -1;
    this.room.className = "h5nc-Panel-room";
    this.notice.className = "h5nc-Panel-notice";
    this.notice.setAttribute("role", "status");
    this.node.append(this.room, this.notice);
    this.say("Starting the explorer…");
  }

  start(): void {
    if (!this.disconnect) this.connect();
  }

  go(place: OpenTab): void {
    this.place = place;
    this.onMoved();
    if (this.disconnect) this.connect();
  }

  /** A browser forgets both when an element is moved. */
  keepingScrollAndFocus(move: () => void): void {
    const elements = descendants(this.node);
    const focused = elements.filter((each) => each.matches(":focus")).pop();
    const scrolled = elements.filter((each) => each.scrollTop).map((each) => [each, each.scrollTop] as const);
    move();
    // Lab lays the new tab out before the next paint.
    requestAnimationFrame(() => {
      for (const [element, top] of scrolled) element.scrollTop = top;
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    });
  }

  dispose(): void {
    this.disconnect?.();
    super.dispose();
  }

  protected onAfterAttach(): void {
    this.onAfterShow();
  }

  protected onAfterShow(): void {
    // Later, because each tab that is restored is in front for a moment.
    setTimeout(() => this.isVisible && this.start());
  }

  protected onActivateRequest(): void {
    if (!this.node.contains(document.activeElement)) this.node.focus();
  }

  private connect(retries = 0): void {
    this.disconnect?.();
    const { file, view, kept } = this.place;
    const connection = connect(view === undefined && kept === undefined ? file : "");
    connection.send(this.place);
    let answered = false;
    let timer: number | undefined;
    const app = mount(
      this.room,
      (content) => connection.send(content),
      (message) => {
        answered = this.notice.hidden = true;
        this.overhear(message);
      },
    );
    connection.onReceive = app.receive;
    connection.onLost = (isCut) => {
      if (isCut) {
        const tries = answered ? 1 : retries + 1;
        this.say("The explorer cannot be reached. It comes back when it can; if it does not, see Jupyter's log.");
        timer = setTimeout(() => this.connect(tries), Math.min(tries * RETRY_MS, SLOWEST_RETRY_MS));
      } else if (answered && Date.now() - this.stoppedAt < STEADY_MS) {
        this.say("The explorer stopped again. Jupyter's log may say why.", true);
      } else if (answered) {
        this.stoppedAt = Date.now();
        this.say("The explorer stopped. Starting it again…");
        timer = setTimeout(() => this.connect(), RETRY_MS);
      } else if (retries < MOST_RETRIES) {
        timer = setTimeout(() => this.connect(retries + 1), RETRY_MS);
      } else {
        this.say("The explorer does not start. Jupyter's log may say why.", true);
      }
    };
    this.disconnect = () => {
      clearTimeout(timer);
      connection.close();
      app.remove();
    };
  }

  /** The tab follows the file and the view, and opens code that is meant for a notebook. */
  private overhear(message: ToScript): void {
    if ("code" in message && message.purpose === "notebook") this.onNotebook(message.code);
    if (!("changes" in message)) return;
    const link = "frame" in message.changes ? message.changes.frame?.link : undefined;
    const kept = "kept" in message.changes ? message.changes.kept : undefined;
    if (!link && !kept) return;
    this.place = { ...this.place, ...(link && { file: link.file, view: link.view }), ...(kept && { kept }) };
    if (link) this.onShown(link.file, link.is_file);
    this.onMoved();
  }

  private say(text: string, retry = false): void {
    const button = document.createElement("button");
    Object.assign(button, { className: "jp-mod-styled jp-mod-accept", textContent: "Try again" });
    button.addEventListener("click", () => {
      this.say("Starting the explorer…");
      this.connect();
    });
    this.notice.replaceChildren(text, ...(retry ? [button] : []));
    this.notice.hidden = false;
  }
}

function descendants(root: Element | ShadowRoot): Element[] {
  return [...root.querySelectorAll("*")].flatMap((each) => [
    each,
    ...(each.shadowRoot ? descendants(each.shadowRoot) : []),
  ]);
}
