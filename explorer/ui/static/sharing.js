// Links, the clipboard and downloads.
import { h } from "./dom.js";

function jupyterBase() {
  const config = document.getElementById("jupyter-config-data");
  return config && JSON.parse(config.textContent).baseUrl;
}

export function canLink(host, link) {
  return host !== "notebook" || Boolean(link?.path && jupyterBase());
}

// Built from the page's address without its query, so it can never hold a token.
function addressOf(host, { file, path, view }) {
  const url = new URL(host === "standalone" ? location.pathname : `${jupyterBase()}h5nc/`, location.origin);
  if (path || file) url.searchParams.set("file", path || file);
  url.searchParams.set("view", view);
  return url;
}

// A server on Binder soon ends, so a link from there launches its repository again.
export function linkTo(host, link) {
  const url = addressOf(host, link);
  if (!link.binder || !url.pathname.endsWith("/h5nc/")) return url.href;
  return `${link.binder}?${new URLSearchParams({ urlpath: `h5nc/${url.search}` })}`;
}

let addressTimer;
export function keepInAddress(host, link) {
  if (host !== "standalone" || !link) return;
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    history.replaceState(null, "", addressOf(host, link));
    document.title = `${link.file.split("/").pop() || "Data"} · h5nc`;
  }, 200);
}

// Resolves to whether it worked: browsers allow it only on secure pages.
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

let parts = [];
export function receivePart({ download, type, part, first, last }) {
  parts = [...(first ? [] : parts), part];
  if (!last) return;
  const href = URL.createObjectURL(new Blob(parts, { type }));
  parts = [];
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
