// Keeps ipywidgets working in a notebook that is closed and opened again while its kernel lives.
//
// Panel's extension, which is installed with us, asks ipywidgets for each notebook's widget manager before ipywidgets
// has made it. A manager that is made on that request is never discarded, so the reopened notebook gets the dead one
// and says "model not found" (holoviz/pyviz_comms#124). Here that request waits until ipywidgets has made its own.
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import type { DocumentRegistry } from "@jupyterlab/docregistry";

const PANEL_PLUGIN = "@pyviz/jupyterlab_pyviz:plugin";

/** Panel's notebook extension finds the context for that request here, and uses it for nothing else. */
interface ContextFinder {
  _findContext(path: string, factory: string): DocumentRegistry.Context;
}

/** The same context, but its session is ready a moment later. */
function delayed(context: DocumentRegistry.Context): DocumentRegistry.Context {
  const ready = context.sessionContext.ready.then(() => new Promise((resolve) => setTimeout(resolve)));
  const sessionContext = Object.create(context.sessionContext, { ready: { value: ready } });
  return Object.create(context, { sessionContext: { value: sessionContext } });
}

export const reopenWidgets: JupyterFrontEndPlugin<void> = {
  id: "h5nc-explorer:reopen-widgets",
  description: "Keeps Panel's extension from breaking ipywidgets in a notebook that is opened again.",
  autoStart: true,
  activate: async (app) => {
    if (!app.hasPlugin(PANEL_PLUGIN)) return;
    await app.activatePlugin(PANEL_PLUGIN);
    for (const extension of app.docRegistry.widgetExtensions("Notebook")) {
      const holder = extension as { _docmanager?: ContextFinder };
      const finder = holder._docmanager;
      if (finder) holder._docmanager = { _findContext: (path, factory) => delayed(finder._findContext(path, factory)) };
    }
  },
};
