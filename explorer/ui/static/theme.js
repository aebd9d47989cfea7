// Follows JupyterLab's light or dark theme, and elsewhere the system's.

const DARK_SYSTEM = "(prefers-color-scheme: dark)";

/**
 * Keeps each element's callback alive for as long as the element is.
 * @type {WeakMap<HTMLElement, () => void>}
 */
const themeCallbacks = new WeakMap();

/**
 * @param {HTMLElement} element
 * @param {() => void} changed
 */
export function followTheme(element, changed = () => {}) {
  const apply = () => {
    const light = document.body.dataset.jpThemeLight;
    element.classList.toggle("dark", light ? light === "false" : window.matchMedia(DARK_SYSTEM).matches);
    changed();
  };
  themeCallbacks.set(element, apply);
  onThemeChange(new WeakRef(apply));
  apply();
}

/**
 * Tabs and cells come and go in one long-lived page, so the listeners must hold nothing but the weak reference.
 * @param {WeakRef<() => void>} callback
 */
function onThemeChange(callback) {
  const call = () => callback.deref()?.();
  new MutationObserver(call).observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  window.matchMedia(DARK_SYSTEM).addEventListener("change", call);
}
