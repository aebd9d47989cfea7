// The store browser: the folder's files, the open file's contents, and search.
import { Channel } from "./channel.js";
import { fillIfChanged, h, root } from "./dom.js";
import { icon } from "./icons.js";
import { Rows } from "./rows.js";
import { followTheme } from "./theme.js";

/** @import { Model } from "./channel.js" */
/** @import { BrowserAction, BrowserState, SeriesOffer } from "./messages.js" */

const FILE_ROW_PX = 24;
const NODE_ROW_PX = 38;
const LONGEST_QUERY = 200;
const TYPING_PAUSE_MS = 150;

/** @param {{ model: Model }} context */
export function render({ model }) {
  /** @type {Channel<BrowserState, BrowserAction>} */
  const channel = new Channel(model);
  const { send } = channel;
  const files = new Rows("files", "Files", FILE_ROW_PX, send);
  const contents = new Rows("contents", "Contents", NODE_ROW_PX, send);
  const results = new Rows("results", "Results", NODE_ROW_PX, send);
  const computed = h("details.computed", { open: true }, h("summary", {}, "Results"), results.element);
  const found = new Rows("found", "Search results", NODE_ROW_PX, send);

  const series = h("div");
  const folder = h("details.folder", { open: true }, h("summary", {}, "Files"), files.element, series);
  folder.addEventListener("toggle", () => {
    if (folder.open) send({ action: "list_files" });
  });

  const title = h("span");
  const chooseRoot = () => send({ action: "choose", tree: "contents", key: "/" });
  const top = h("button.flat.top", { title: "The file's own attributes", onclick: chooseRoot }, icon("file"), title);
  const { box: search, status } = searchBox(channel, contents, found);
  const element = root("browser", folder, top, search, status, contents.element, found.element, computed);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });

  channel.watch(["files"], (state) => {
    const { total, problem } = state.files ?? {};
    folder.hidden = !total && !problem;
    files.element.style.height = `${Math.max(1, total ?? 2) * FILE_ROW_PX}px`;
    files.show(state.files ?? {});
  });
  channel.watch(["series"], ({ series: offers = [] }) => {
    fillIfChanged(series, offers, () => seriesButtons(offers, send));
  });
  channel.watch(["contents"], (state) => {
    top.setAttribute("aria-pressed", String(state.contents?.selected === "/"));
    contents.show(state.contents ?? {});
  });
  channel.watch(["results"], (state) => {
    const total = state.results?.total ?? 0;
    computed.hidden = !total;
    results.element.style.height = `${total * NODE_ROW_PX}px`;
    results.show(state.results ?? {});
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
 * @param {SeriesOffer[]} offers The whole folder comes first.
 * @param {(action: BrowserAction) => void} send
 */
function seriesButtons(offers, send) {
  const [whole, ...runs] = offers.map(({ name, label, about }) =>
    h("button.flat", { title: about, onclick: () => send({ action: "series", name }) }, label),
  );
  return [whole && h(".series", {}, whole), runs.length > 0 && h(".runs", {}, "Or join only", runs)];
}

/**
 * Only matches of the text in the box are ever shown. The down arrow moves to the tree under it, and Enter chooses the
 * first match, once there is one.
 * @param {Channel<BrowserState, BrowserAction>} channel
 * @param {Rows} contents
 * @param {Rows} found
 */
function searchBox(channel, contents, found) {
  const box = h("input", {
    type: "search",
    maxlength: LONGEST_QUERY,
    placeholder: "Search names and attributes",
    "aria-label": "Search",
  });
  const status = h("p.status", { role: "status" });
  let [timer, choosesFirst] = [0, false];

  function show() {
    const answer = channel.state.found;
    const isSearching = box.value.trim() !== "" && Boolean(channel.state.title);
    const shown = answer?.query === box.value ? answer : { status: "Searching…" };
    found.element.hidden = status.hidden = !isSearching;
    contents.element.hidden = isSearching;
    status.textContent = shown.status ?? "";
    found.show(shown);
    const first = choosesFirst && found.row(0);
    if (!first) return;
    choosesFirst = false;
    found.choose(first);
  }

  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => channel.send({ action: "search", text: box.value }), TYPING_PAUSE_MS);
    choosesFirst = false;
    show();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown") (found.element.hidden ? contents : found).element.focus();
    if (event.key !== "Enter") return;
    choosesFirst = true;
    show();
  });
  channel.watch(["found", "title"], show);
  return { box, status };
}
