// Covers a page of its own once its server has gone, and reloads it when the server is back.
// The view is in the address, so a reload restores it. Under Panel, panel_component.py has Bokeh call this.

const RETRY_MS = 1000;
/** A second loss within this time may be the view's own doing, and then reloading would never end. */
const STEADY_MS = 20_000;
const LAST_RELOAD = "h5nc:last-reload";

export function connectionLost() {
  if (document.querySelector("dialog.h5nc-lost")) return;
  const dialog = Object.assign(document.createElement("dialog"), { className: "h5nc-lost" });
  const text = document.createElement("p");
  const button = Object.assign(document.createElement("button"), { textContent: "Reload" });
  dialog.style.cssText = "max-width: 32em; border: 1px solid #888; border-radius: 6px; font: 14px system-ui";
  dialog.setAttribute("role", "alertdialog");
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  button.addEventListener("click", () => location.reload());
  dialog.append(text, button);
  document.body.append(dialog);
  dialog.showModal();

  const last = JSON.parse(sessionStorage.getItem(LAST_RELOAD) ?? "{}");
  const isSecondLoss = Date.now() - last.at < STEADY_MS;
  let wasUnreachable = false;
  text.textContent = "The server cannot be reached, so this page is out of date. It reloads when the server is back.";
  const timer = setInterval(async () => {
    const answer = await fetch(location.pathname, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (!answer || answer.status >= 500) {
      wasUnreachable = true;
      return;
    }
    if (answer.status === 403) {
      text.textContent = "The server has a new token. Open the address that it printed, and this page will come back.";
      return;
    }
    clearInterval(timer);
    // If the same process answers after a silence, then only the network was at fault.
    const run = answer.headers.get("X-H5nc-Run");
    if (isSecondLoss && !(wasUnreachable && run && run === last.run)) {
      text.textContent = "The connection was lost again, so this page is out of date. The server's log may say why.";
      return;
    }
    sessionStorage.setItem(LAST_RELOAD, JSON.stringify({ at: Date.now(), run }));
    location.reload();
  }, RETRY_MS);
}
