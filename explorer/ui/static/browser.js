// The store browser: the folder's files, the open file's contents, and search.
import { Channel } from "./channel.js";
import { h, root } from "./dom.js";
import { icon } from "./icons.js";
import { Rows } from "./rows.js";
import { followTheme } from "./theme.js";

/** @import { Model } from "./channel.js" */
/** @import { BrowserAction, BrowserState } from "./messages.js" */

const FILE_ROW_PX = 24;
const NODE_ROW_PX = 38;
const TYPING_PAUSE_MS = 150;

/** @param {{ model: Model }} context */
export function render({ model }) {
  /** @type {Channel<BrowserState, BrowserAction>} */
  const channel = new Channel(model);
  const { send } = channel;
  const files = new Rows("files", "Files", FILE_ROW_PX, send);
  const contents = new Rows("contents", "Contents", NODE_ROW_PX, send);
  const found = new Rows("found", "Search results", NODE_ROW_PX, send);

  const series = h(
    "button.flat.series",
    { title: "Join the files of this folder along time", onclick: () => send({ action: "series" }) },
    "Open as one series",
  );
  const folder = h("details.folder", { open: true }, h("summary", {}, "Files"), files.element, series);
  folder.addEventListener("toggle", () => {
    if (folder.open) send({ action: "list_files" });
  });

  const title = h("span");
  const chooseRoot = () => send({ action: "choose", tree: "contents", key: "/" });
  const top = h("button.flat.top", { title: "The file's own attributes", onclick: chooseRoot }, icon("file"), title);
  const search = searchBox(contents, found, send);
  const status = h("p.status", { role: "status" });
  const element = root("browser", folder, top, search, status, contents.element, found.element);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });

  channel.watch(["files"], (state) => {
    const { total, problem } = state.files ?? {};
    folder.hidden = !total && !problem;
    files.element.style.height = `${Math.max(1, total ?? 2) * FILE_ROW_PX}px`;
    series.hidden = (total ?? 0) < 2;
    files.show(state.files ?? {});
  });
  channel.watch(["contents"], (state) => {
    top.setAttribute("aria-pressed", String(state.contents?.selected === "/"));
    contents.show(state.contents ?? {});
  });
  channel.watch(["found"], (state) => {
    const text = state.found?.status ?? "";
    found.element.hidden = status.hidden = !text;
    contents.element.hidden = Boolean(text);
    status.textContent = text;
    found.show(state.found ?? {});
  });
  channel.watch(["title"], (state) => {
    title.textContent = state.title ?? "";
    top.hidden = search.hidden = !state.title;
    element.classList.toggle("no-file", !state.title);
  });
  followTheme(element);
  return element;
}

/**
 * The down arrow moves to the tree under it, and Enter chooses the first match.
 * @param {Rows} contents
 * @param {Rows} found
 * @param {(action: BrowserAction) => void} send
 */
function searchBox(contents, found, send) {
  const box = h("input", { type: "search", placeholder: "Search names and attributes", "aria-label": "Search" });
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => send({ action: "search", text: box.value }), TYPING_PAUSE_MS);
  });
  box.addEventListener("keydown", (event) => {
    const rows = found.element.hidden ? contents : found;
    const firstMatch = rows === found && found.row(0);
    if (event.key === "ArrowDown") rows.element.focus();
    else if (event.key === "Enter" && firstMatch) found.choose(firstMatch);
  });
  return box;
}
