// A file as a Lab document whose contents Lab never touches.
import { MainAreaWidget } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import {
  ABCWidgetFactory,
  type DocumentRegistry,
  type IDocumentWidget,
  TextModelFactory,
} from "@jupyterlab/docregistry";
import type { Contents } from "@jupyterlab/services";
import { icon } from "./icon";
import { ExplorerPanel } from "./panel";

export const FILE_TYPE: Partial<DocumentRegistry.IFileType> & { name: string } = {
  name: "h5nc",
  displayName: "HDF5 or netCDF file",
  extensions: [
    ...[".nc", ".nc3", ".nc4", ".netcdf", ".cdf", ".h5", ".hd5", ".hdf5", ".hdf", ".he5"],
    ...[".nxs", ".nx5", ".nxs5", ".cxi", ".h5ad", ".h5oina", ".nwb", ".loom", ".fast5"],
  ],
  mimeTypes: ["application/x-hdf5", "application/x-netcdf"],
  fileFormat: "base64",
  icon,
};

export class UnreadModelFactory extends TextModelFactory {
  get name(): string {
    return FILE_TYPE.name;
  }

  /** With no format, Lab asks for no contents. */
  get fileFormat(): Contents.FileFormat {
    return null;
  }

  get collaborative(): boolean {
    return false;
  }

  preferredLanguage(): string {
    return "";
  }
}

/** Named for the file on screen, which the page's own list of files can change. */
export class Tab extends MainAreaWidget<ExplorerPanel> {
  constructor(file: string) {
    super({ content: new ExplorerPanel({ file }) });
    this.toolbar.hide();
    this.content.title.icon = icon;
    this.retitle();
  }

  retitle(): void {
    this.content.title.label = PathExt.basename(this.content.place.file) || "Explorer";
  }
}

/** Not a `DocumentWidget`, which renames its file whenever its title changes. */
export class DocumentTab extends Tab implements IDocumentWidget<ExplorerPanel> {
  constructor(readonly context: DocumentRegistry.Context) {
    super(context.localPath);
    // Lab would copy the whole file to a checkpoint on opening, and write an empty model over it on saving.
    const nothing = async () => {};
    Object.assign(context, { createCheckpoint: nothing, restoreCheckpoint: nothing, save: nothing, saveAs: nothing });
    let file = context.localPath;
    context.pathChanged.connect(() => {
      if (this.content.place.file === file) this.content.go({ ...this.content.place, file: context.localPath });
      file = context.localPath;
    }, this);
  }

  setFragment(): void {}
}

export class TabFactory extends ABCWidgetFactory<DocumentTab> {
  constructor() {
    super({
      name: "HDF5 and netCDF Explorer",
      modelName: FILE_TYPE.name,
      fileTypes: [FILE_TYPE.name, "*"],
      defaultFor: [FILE_TYPE.name],
      readOnly: true,
    });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentTab {
    return new DocumentTab(context);
  }
}
