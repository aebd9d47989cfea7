import { followTheme, h, icon, live, root, sender, watch } from "./dom.js";
import { Rows } from "./rows.js";

const FILE_ROW_PX = 24;
const NODE_ROW_PX = 38;

export function render(context) {
  const model = live(context.model);
  const send = sender(model);
  const files = new Rows("files", "Files", FILE_ROW_PX, send);
  const contents = new Rows("contents", "Contents", NODE_ROW_PX, send);
  const found = new Rows("found", "Search results", NODE_ROW_PX, send);
  const series = h("button.flat.series", { title: "Join the files of this folder along time", onclick: () => send("series") }, "Open as one series");
  const folder = h("details.folder", { open: true, ontoggle: () => folder.open && send("list_files") }, h("summary", {}, "Files"), files.element, series);
  const title = h("span");
  const status = h("p.status", { role: "status" });

  let timer;
  const search = h("input", {
    type: "search",
    placeholder: "Search names and attributes",
    "aria-label": "Search",
    oninput: () => {
      clearTimeout(timer);
      timer = setTimeout(() => send("search", { text: search.value }), 150);
    },
    onkeydown: (event) => {
      const rows = found.element.hidden ? contents : found;
      if (event.key === "ArrowDown") rows.element.focus();
      else if (event.key === "Enter" && rows === found && found.row(0)) found.choose(found.row(0));
    },
  });
  const top = h("button.flat.top", { title: "The file's own attributes", onclick: () => send("choose", { tree: "contents", key: "/" }) }, icon("file"), title);
  const element = root("browser", folder, top, search, status, contents.element, found.element);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });

  watch(model, "files", (state) => {
    folder.hidden = !state.total && !state.problem;
    files.element.style.height = `${Math.max(1, state.total ?? 2) * FILE_ROW_PX}px`;
    series.hidden = state.total < 2;
    files.show(state);
  });
  watch(model, "contents", (state) => {
    top.setAttribute("aria-pressed", String(state.selected === "/"));
    contents.show(state);
  });
  watch(model, "found", (state) => {
    found.element.hidden = status.hidden = !state.status;
    contents.element.hidden = Boolean(state.status);
    status.textContent = state.status ?? "";
    found.show(state);
  });
  watch(model, "title", (text) => {
    title.textContent = text;
    top.hidden = search.hidden = !text;
    element.classList.toggle("no-file", !text);
  });
  followTheme(element);
  send("ready");
  return element;
}
