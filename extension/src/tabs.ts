// Opens the explorer's tabs, and keeps each one the tab of the file that it shows.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { InputDialog, showErrorMessage, WidgetTracker } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import type { IDocumentManager } from "@jupyterlab/docmanager";
import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { Contents } from "@jupyterlab/services";
import { UUID } from "@lumino/coreutils";
import { Debouncer } from "@lumino/polling";
import type { OpenTab } from "../../explorer/ui/static/messages.js";
import { DocumentTab, Tab, TabFactory } from "./document";
import { openNotebook } from "./notebook";
import { hasOwnPage, IN_THIS_PAGE, isPageTaken, keepPlace, keptPlace, openInNewPage } from "./own_page";
import { ExplorerPanel } from "./panel";

/** What Lab's saved layout holds of a tab. `path` is empty for one with no file of its own. */
export type SavedTab = OpenTab & { key: string; path: string };

export class Tabs {
  readonly tracker = new WidgetTracker<Tab>({ namespace: "h5nc" });
  readonly factory = new TabFactory();

  /** What Lab's saved layout calls each tab. A path would not do, since files are renamed. */
  private readonly keys = new WeakMap<Tab, string>();
  private restoredKey: string | undefined;
  private isRestored = false;

  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly documents: IDocumentManager,
  ) {
    void app.restored.then(() => {
      this.isRestored = true;
    });
    const kept = keptPlace();
    if (kept) this.factory.nextPanel = new ExplorerPanel(kept);
    this.factory.widgetCreated.connect((_, tab) => this.adopt(tab));
    app.serviceManager.contents.fileChanged.connect((_, change) => this.followRename(change));
  }

  /** Puts the explorer in a new tab, which is that of the file at `path` if there is one. */
  open(panel: ExplorerPanel, path: string, options?: DocumentRegistry.IOpenOptions): void {
    if (path) {
      this.factory.nextPanel = panel;
      this.documents.open(path, this.factory.name, undefined, options);
      this.factory.nextPanel = null;
    } else if (isPageTaken()) {
      openInNewPage(panel.place);
      panel.dispose();
    } else {
      const tab = new Tab(panel);
      this.adopt(tab);
      this.app.shell.add(tab, "main", options);
    }
  }

  saved(tab: Tab): SavedTab {
    const path = tab instanceof DocumentTab ? tab.context.path : "";
    return { key: this.keys.get(tab) ?? "", path, ...tab.content.place };
  }

  async restore({ key, path, ...place }: SavedTab): Promise<void> {
    // An earlier release saved tabs that showed another file than their own.
    const { contents } = this.app.serviceManager;
    const own = path && contents.localPath(path) === place.file ? path : "";
    if (own) await contents.get(own, { content: false }); // Fails quietly if the file is gone.
    this.restoredKey = key;
    this.open(new ExplorerPanel(place), own);
    this.restoredKey = undefined;
  }

  private adopt(tab: Tab): void {
    const panel = tab.content;
    const save = new Debouncer(() => this.save(tab), 200);
    this.factory.nextPanel = null;
    this.keys.set(tab, this.restoredKey ?? UUID.uuid4());
    panel.onMoved = () => {
      tab.retitle();
      void save.invoke();
    };
    panel.onShown = (file, isFile) => {
      const isRight = tab instanceof DocumentTab ? file === tab.context.localPath : !isFile;
      if (!isRight) this.replace(tab, isFile ? file : "");
    };
    panel.onNotebook = (code) =>
      openNotebook(this.app, PathExt.dirname(panel.place.file), code).catch((error) =>
        showErrorMessage("The notebook could not be made", error),
      );
    if (tab instanceof DocumentTab) {
      const saveAs = () => this.saveAs(tab.context.localPath).catch((error) => showErrorMessage("Not saved", error));
      Object.assign(tab.context, { saveAs });
    }
    void this.tracker.add(tab);
    // The file then opens while Lab lays out the tab.
    if (this.isRestored && !this.restoredKey) panel.start();
  }

  private async save(tab: Tab): Promise<void> {
    if (tab.isDisposed) return;
    if (hasOwnPage()) keepPlace(tab.content.place, this.saved(tab).path, this.factory.name);
    else await this.tracker.save(tab);
  }

  private replace(tab: Tab, path: string): void {
    const options = { ref: tab.id, mode: "tab-after", activate: tab.isVisible } as const;
    const panel = tab.content;
    panel.keepingScrollAndFocus(() => {
      if (hasOwnPage()) {
        // The page has room for one tab, so the old one goes first.
        panel.parent = null;
        tab.dispose();
        this.open(panel, path, IN_THIS_PAGE);
      } else {
        this.open(panel, path, options);
        tab.dispose();
      }
    });
  }

  /** The server makes the copy, so the file never passes through the browser. */
  private async saveAs(path: string): Promise<void> {
    const { contents } = this.app.serviceManager;
    const { value: target } = await InputDialog.getText({ title: "Save a copy as", text: path, okLabel: "Save" });
    if (!target || target === path) return;
    const copy = await contents.copy(path, PathExt.dirname(target));
    try {
      if (copy.path !== target) await contents.rename(copy.path, target); // It refuses to overwrite a file.
    } catch (error) {
      await contents.delete(copy.path);
      throw error;
    }
    const tab = this.app.shell.currentWidget;
    if (!(tab instanceof Tab && tab.content.place.file === path)) return;
    tab.content.go({ ...tab.content.place, file: target });
    this.replace(tab, target);
  }

  /** Lab tells a file's tab itself, but knows nothing of the folder that a series lies in. */
  private followRename({ type, oldValue, newValue }: Contents.IChangedArgs): void {
    const [before, after] = [oldValue?.path, newValue?.path];
    if (type !== "rename" || !before || !after) return;
    this.tracker.forEach((tab) => {
      const { place } = tab.content;
      if (tab instanceof DocumentTab || !`${place.file}/`.startsWith(`${before}/`)) return;
      tab.content.go({ ...place, file: after + place.file.slice(before.length) });
    });
  }
}
