// Keeps what the address does not hold across a reload of a standalone page. Lab's tabs keep it in Lab's layout.

const keptKey = () => `h5nc:kept:${location.pathname}`;

/** What was kept, if this page has been reloaded. A new visit forgets it. */
export function keptBeforeReload() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (navigation?.type !== "reload") sessionStorage.removeItem(keptKey());
  return sessionStorage.getItem(keptKey()) ?? "";
}

/** @param {string} kept */
export function keepForReload(kept) {
  try {
    sessionStorage.setItem(keptKey(), kept);
  } catch {
    sessionStorage.removeItem(keptKey()); // The curves are more than the browser will keep.
  }
}
