import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, showErrorMessage, WidgetTracker } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { IDocumentManager, IDocumentWidgetOpener } from "@jupyterlab/docmanager";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import { UUID } from "@lumino/coreutils";
import { Debouncer } from "@lumino/polling";
import { loadBokeh, loadedVersions } from "../../explorer/ui/static/bridge.js";
import type { OpenTab } from "../../explorer/ui/static/messages.js";
import { Connection } from "./connection";
import { DocumentTab, FILE_TYPE, Tab, TabFactory, UnreadModelFactory } from "./document";
import { icon } from "./icon";
import { openNotebook } from "./notebook";

const OPEN = "h5nc:open";
const RESTORE = "h5nc:restore";

function firstListed(browser: IDefaultFileBrowser | null): string | undefined {
  const isData = (name: string) => FILE_TYPE.extensions?.includes(PathExt.extname(name).toLowerCase());
  return [...(browser?.model.items() ?? [])].find(({ type, name }) => type === "file" && isData(name))?.path;
}

function activate(
  app: JupyterFrontEnd,
  documents: IDocumentManager,
  opener: IDocumentWidgetOpener,
  browser: IDefaultFileBrowser | null,
  restorer: ILayoutRestorer | null,
  launcher: ILauncher | null,
  palette: ICommandPalette | null,
): void {
  const { commands, docRegistry, shell } = app;
  const tracker = new WidgetTracker<Tab>({ namespace: "h5nc" });
  const factory = new TabFactory();
  // What Lab's saved layout calls each tab. A path would not do, since files are renamed.
  const keys = new WeakMap<Tab, string>();
  let restoredKey: string | undefined;

  function adopt(tab: Tab): void {
    keys.set(tab, restoredKey ?? UUID.uuid4());
    const save = new Debouncer(() => tracker.save(tab), 200);
    tab.content.onMoved = () => {
      tab.retitle();
      void save.invoke();
    };
    tab.content.onNotebook = (code) =>
      openNotebook(app, PathExt.dirname(tab.content.place.file), code).catch((error) =>
        showErrorMessage("The notebook could not be made", error),
      );
    void tracker.add(tab);
  }

  function addTab(file: string): Tab {
    const tab = new Tab(file);
    adopt(tab);
    shell.add(tab, "main");
    return tab;
  }

  docRegistry.addFileType(FILE_TYPE);
  docRegistry.addModelFactory(new UnreadModelFactory());
  docRegistry.addWidgetFactory(factory);
  factory.widgetCreated.connect((_, tab) => adopt(tab));
  // Opening a file again brings its tab back from whichever other file it had moved on to.
  opener.opened.connect((_, tab) => {
    if (tab instanceof DocumentTab && tab.content.place.file !== tab.context.localPath) {
      tab.content.go({ file: tab.context.localPath });
    }
  });

  commands.addCommand(OPEN, {
    label: (args) => (args.isPalette ? "Open the HDF5 and netCDF Explorer" : "HDF5 and netCDF"),
    caption: "Explore the HDF5 and netCDF files of this folder",
    icon: (args) => (args.isPalette ? undefined : icon),
    execute: () => addTab(firstListed(browser) ?? ""),
  });
  launcher?.add({ command: OPEN, category: "Other" });
  palette?.addItem({ command: OPEN, category: "File Operations", args: { isPalette: true } });

  commands.addCommand(RESTORE, {
    execute: async (args) => {
      const { key, path, ...place } = args as unknown as OpenTab & { key: string; path: string };
      if (path) await app.serviceManager.contents.get(path, { content: false }); // Fails quietly if the file is gone.
      restoredKey = key;
      const tab = path ? documents.open(path, factory.name) : addTab(place.file);
      restoredKey = undefined;
      if (tab instanceof Tab) tab.content.go(place);
    },
  });
  const name = (tab: Tab) => keys.get(tab) ?? "";
  void restorer?.restore(tracker, {
    command: RESTORE,
    args: (tab) => ({ key: name(tab), path: tab instanceof DocumentTab ? tab.context.path : "", ...tab.content.place }),
    name,
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "h5nc-explorer:plugin",
  description: "Opens HDF5 and netCDF files.",
  autoStart: true,
  requires: [IDocumentManager, IDocumentWidgetOpener],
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
      const connection = new Connection();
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

export default [plugin, headStart];
