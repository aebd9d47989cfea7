// Links to a view.

/** @import { Host, Link } from "./messages.js" */

/** @returns {string | undefined} */
function jupyterBase() {
  const config = document.getElementById("jupyter-config-data")?.textContent;
  return config ? JSON.parse(config).baseUrl : undefined;
}

/**
 * A notebook's link opens in Jupyter's own explorer, which needs a file on disk.
 * @param {Host} host
 * @param {boolean} isLocal
 */
export function canLink(host, isLocal) {
  return host !== "notebook" || Boolean(isLocal && jupyterBase());
}

/**
 * It is built from the page's address without its query, so it can never hold a token.
 * @param {Host} host
 * @param {Link} link
 */
export function addressOf(host, { file, view }) {
  const url = new URL(host === "standalone" ? location.pathname : `${jupyterBase()}h5nc/`, location.origin);
  if (file) url.searchParams.set("file", file);
  url.searchParams.set("view", view);
  return url;
}

/**
 * A server on Binder soon ends, so a link from there launches its repository again.
 * @param {Host} host
 * @param {Link} link
 */
export function linkTo(host, link) {
  const url = addressOf(host, link);
  if (!link.binder || !url.pathname.endsWith("/h5nc/")) return url.href;
  return `${link.binder}?${new URLSearchParams({ urlpath: `h5nc/${url.search}` })}`;
}
