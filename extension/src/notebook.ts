import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { IDocumentWidget } from "@jupyterlab/docregistry";

/** Makes a notebook in this folder with the code as its one cell, and runs it. */
export async function openNotebook(app: JupyterFrontEnd, folder: string, code: string): Promise<void> {
  const { contents, kernelspecs } = app.serviceManager;
  const { path } = await contents.newUntitled({ path: folder, type: "notebook" });
  const cell = { id: "view", cell_type: "code", source: code, metadata: {}, outputs: [], execution_count: null };
  const content = { nbformat: 4, nbformat_minor: 5, metadata: {}, cells: [cell] };
  await contents.save(path, { type: "notebook", format: "json", content });

  // "python3" is the kernel of Jupyter's own environment, which is the one known to have the explorer.
  await kernelspecs.ready;
  const name = kernelspecs.specs?.kernelspecs.python3 ? "python3" : kernelspecs.specs?.default;
  const options = { path, factory: "Notebook", kernel: { name } };
  const notebook: IDocumentWidget = await app.commands.execute("docmanager:open", options);
  await notebook.context.ready;
  await notebook.context.sessionContext.ready;
  // The command runs whichever notebook is in front, and the user may have moved on.
  if (app.shell.currentWidget === notebook) await app.commands.execute("notebook:run-all-cells");
}
