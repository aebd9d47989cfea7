// The one process that serves every tab, which jupyter-server-proxy starts on the first request.
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";

/** A file from Jupyter's root ("" for the first there is), and the view of it as a link has it. */
export interface Place {
  file: string;
  view?: string;
}

const RETRY_MS = 300;

function address(path: string): string {
  return URLExt.join(PageConfig.getBaseUrl(), "h5nc", path);
}

export function pageAddress({ file, view }: Place): string {
  return `${address("/")}?${new URLSearchParams({ file, ...(view && { view }) })}`;
}

/** Resolves to whether the process answers within this time. */
export async function answers(withinMs = 0): Promise<boolean> {
  const deadline = Date.now() + withinMs;
  const url = address("static/js/bokeh.min.js");
  for (;;) {
    const request = ServerConnection.makeRequest(url, { method: "HEAD" }, ServerConnection.makeSettings());
    const status = (await request.catch(() => null))?.status;
    // Waiting mends neither a login that has run out nor a proxy that is switched off.
    if (status === 200 || status === 403 || status === 404 || Date.now() >= deadline) return status === 200;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
