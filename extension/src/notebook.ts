import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import { hasOwnPage } from "./own_page";

/** Makes a notebook in this folder with the code as its one cell. Lab also runs it. */
export async function openNotebook(app: JupyterFrontEnd, folder: string, code: string): Promise<void> {
  const { contents, kernelspecs } = app.serviceManager;
  // "python3" is the kernel of Jupyter's own environment, which is the one known to have the explorer.
  await kernelspecs.ready;
  const { specs } = kernelspecs;
  const kernel = specs?.kernelspecs.python3 ?? specs?.kernelspecs[specs.default];
  const metadata = kernel ? { kernelspec: { name: kernel.name, display_name: kernel.display_name } } : {};

  const { path } = await contents.newUntitled({ path: folder, type: "notebook" });
  const cell = { id: "view", cell_type: "code", source: code, metadata: {}, outputs: [], execution_count: null };
  const content = { nbformat: 4, nbformat_minor: 5, metadata, cells: [cell] };
  await contents.save(path, { type: "notebook", format: "json", content });

  const notebook: IDocumentWidget = await app.commands.execute("docmanager:open", { path, factory: "Notebook" });
  if (hasOwnPage()) return; // The notebook is in another page, where this one cannot run it.
  await notebook.context.ready;
  await notebook.context.sessionContext.ready;
  // The command runs whichever notebook is in front, and the user may have moved on.
  if (app.shell.currentWidget === notebook) await app.commands.execute("notebook:run-all-cells");
}
