// Notebook 7 gives each file a page of the browser, and has no saved layout. The page's history keeps the view.
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import type { OpenTab } from "../../explorer/ui/static/messages.js";

/** Without this, Notebook 7 opens a document in another page. */
export const IN_THIS_PAGE = { ref: "_noref" };

export function hasOwnPage(): boolean {
  return PageConfig.getOption("notebookPage") === "edit";
}

/** Whether this is a page of Notebook 7 that is taken by something else, such as the list of files. */
export function isPageTaken(): boolean {
  return !["", "edit"].includes(PageConfig.getOption("notebookPage"));
}

/** Notebook 7 has pages only for files, so a folder gets the explorer's own page. */
export function openInNewPage({ file }: OpenTab): void {
  window.open(`${URLExt.join(PageConfig.getBaseUrl(), "h5nc")}/?${new URLSearchParams({ file })}`);
}

/** What the page showed before it was reloaded. */
export function keptPlace(): OpenTab | undefined {
  return hasOwnPage() ? history.state?.h5nc : undefined;
}

/** A series has no `path`, and keeps the address of the file before it. */
export function keepPlace(place: OpenTab, path: string, factory: string): void {
  const page = URLExt.join(PageConfig.getBaseUrl(), "edit", URLExt.encodeParts(path));
  history.replaceState({ h5nc: place }, "", path ? `${page}?${new URLSearchParams({ factory })}` : null);
}
