// Keeps a standalone page's address on the view, with an entry in the browser's history for each step of undo.
import { addressOf } from "./links.js";

/** @import { Link } from "./messages.js" */

const ADDRESS_DELAY_MS = 200; // Browsers limit how often a page may change its address.
const MOST_ENTRIES = 40; // Browsers keep about 50.

export class Address {
  /** Tells this page's entries from those made before a reload, whose steps Python no longer has. */
  page = Math.random();
  /** @type {number[]} The step of each entry. */
  steps = [];
  /** The position of the browser's current entry among those. */
  at = -1;
  /** Whether the browser is on its way to an entry that this class has sent it to. */
  isTravelling = false;
  /** @type {number | undefined} Python's current step. */
  step;
  /** @type {Link | undefined} */
  link;
  href = "";
  timer = 0;

  /** @param {(step: number) => void} goToStep Called when the user goes back or forward. */
  constructor(goToStep) {
    addEventListener("popstate", ({ state }) => {
      if (!state?.h5nc) return;
      const at = state.h5nc === this.page ? this.steps.indexOf(state.step) : -1;
      if (at < 0) return location.reload(); // The address holds the view.
      this.at = at;
      clearTimeout(this.timer);
      if (this.isTravelling) {
        this.isTravelling = false;
        this.write();
        this.showStep(this.step);
      } else {
        this.href = "";
        goToStep(state.step);
      }
    });
  }

  /** @param {number | undefined} step */
  showStep(step) {
    this.step = step;
    const current = this.steps[this.at];
    if (step === undefined || step === current || this.isTravelling) return;
    const at = this.steps.indexOf(step);
    if (at >= 0) {
      this.isTravelling = true;
      history.go(at - this.at);
    } else if (current !== undefined && step > current) {
      this.steps = [...this.steps.slice(0, this.at + 1), step].slice(-MOST_ENTRIES);
      this.at = this.steps.length - 1;
      history.pushState({ h5nc: this.page, step }, "", this.href || null);
    } else {
      // This is the first step, or one that came and went too quickly to get an entry of its own.
      this.at = Math.max(this.at, 0);
      this.steps[this.at] = step;
      history.replaceState({ h5nc: this.page, step }, "");
    }
  }

  /** @param {Link} link */
  showLink(link) {
    // A growing file sends the same link with each frame, which must not put the change off for ever.
    const { href } = addressOf("standalone", link);
    if (href === this.href) return;
    this.href = href;
    this.link = link;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.write(), ADDRESS_DELAY_MS);
  }

  /** The title names the file, unless the author has set one. */
  write() {
    if (!this.link || !this.href || this.isTravelling) return;
    history.replaceState(history.state, "", this.href);
    if (/(^| · )h5nc$/.test(document.title)) document.title = `${this.link.file.split("/").pop() || "Data"} · h5nc`;
  }
}
