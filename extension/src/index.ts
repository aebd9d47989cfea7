import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { PageConfig, PathExt } from "@jupyterlab/coreutils";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import { loadBokeh, loadedVersions, setJupyterRoot } from "../../explorer/ui/static/bridge.js";
import { connect } from "./connection";
import { FILE_TYPE, UnreadModelFactory } from "./document";
import { icon } from "./icon";
import { ExplorerPanel } from "./panel";
import { type SavedTab, Tabs } from "./tabs";
import { reopenWidgets } from "./widgets";

const OPEN = "h5nc:open";
const OPEN_FOLDER = "h5nc:open-folder";
const RESTORE = "h5nc:restore";

function firstListed(browser: IDefaultFileBrowser | null): string | undefined {
  const isData = (name: string) => FILE_TYPE.extensions?.includes(PathExt.extname(name).toLowerCase());
  const files = [...(browser?.model.items() ?? [])].filter(({ type, name }) => type === "file" && isData(name));
  return files.map(({ path }) => path).sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))[0];
}

function activate(
  app: JupyterFrontEnd,
  documents: IDocumentManager,
  browser: IDefaultFileBrowser | null,
  restorer: ILayoutRestorer | null,
  launcher: ILauncher | null,
  palette: ICommandPalette | null,
): void {
  const { commands, docRegistry } = app;
  const tabs = new Tabs(app, documents);
  setJupyterRoot(PageConfig.getOption("serverRoot"));
  docRegistry.addFileType(FILE_TYPE);
  docRegistry.addModelFactory(new UnreadModelFactory());
  docRegistry.addWidgetFactory(tabs.factory);

  commands.addCommand(OPEN, {
    label: (args) => (args.isPalette ? "Open the HDF5 and netCDF Explorer" : "HDF5 and netCDF"),
    caption: "Explore the HDF5 and netCDF files of this folder",
    icon: (args) => (args.isPalette ? undefined : icon),
    execute: () => {
      const path = firstListed(browser) ?? "";
      const panel = new ExplorerPanel({ file: app.serviceManager.contents.localPath(path) });
      tabs.open(panel, path);
      return panel.parent; // The launcher gives its place to the tab that is returned.
    },
  });
  launcher?.add({ command: OPEN, category: "Other" });
  palette?.addItem({ command: OPEN, category: "File Operations", args: { isPalette: true } });

  // A double click enters a folder, so a Zarr store needs an entry of its own.
  commands.addCommand(OPEN_FOLDER, {
    label: "Open in the HDF5 and netCDF Explorer",
    caption: "Explore this Zarr store, or the files of this folder as one series",
    icon,
    execute: () => {
      for (const { type, path } of browser?.selectedItems() ?? []) {
        if (type !== "directory") continue;
        tabs.open(new ExplorerPanel({ file: app.serviceManager.contents.localPath(path) }), "");
      }
    },
  });
  app.contextMenu.addItem({ command: OPEN_FOLDER, selector: '.jp-DirListing-item[data-isdir="true"]', rank: 1.2 });

  commands.addCommand(RESTORE, { execute: (args) => tabs.restore(args as unknown as SavedTab) });
  void restorer?.restore(tabs.tracker, {
    command: RESTORE,
    args: (tab) => ({ ...tabs.saved(tab) }),
    name: (tab) => tabs.saved(tab).key,
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "h5nc-explorer:plugin",
  description: "Opens HDF5 and netCDF files.",
  autoStart: true,
  requires: [IDocumentManager],
  optional: [IDefaultFileBrowser, ILayoutRestorer, ILauncher, ICommandPalette],
  activate,
};

const headStart: JupyterFrontEndPlugin<void> = {
  id: "h5nc-explorer:head-start",
  description: "Starts the explorer's process once the file browser lists a file for it, which saves two seconds.",
  autoStart: true,
  requires: [IDefaultFileBrowser],
  activate: (_, browser: IDefaultFileBrowser) => {
    const start = () => {
      if (!firstListed(browser)) return;
      browser.model.refreshed.disconnect(start);
      if (loadedVersions().length) return;
      const connection = connect();
      connection.send({ loaded: [] });
      connection.onReceive = (content, buffers) => {
        connection.close();
        loadBokeh(content, buffers);
      };
    };
    browser.model.refreshed.connect(start);
    start();
  },
};

export default [plugin, headStart, reopenWidgets];
