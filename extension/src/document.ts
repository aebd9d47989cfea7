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

const GRIB = [".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2"];

export const FILE_TYPE: Partial<DocumentRegistry.IFileType> & { name: string } = {
  name: "h5nc",
  displayName: "HDF5 or netCDF file",
  extensions: [
    ...[".nc", ".nc3", ".nc4", ".netcdf", ".cdf", ".h5", ".hd5", ".hdf5", ".hdf", ".he5"],
    ...[".nxs", ".nx5", ".nxs5", ".cxi", ".h5ad", ".h5oina", ".nwb", ".loom", ".fast5", ".zarr", ".zarr.zip"],
    ...[".hdf4", ".h4", ".he2", ".he4", ...GRIB],
    ...[".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".hdf", ...GRIB].map((ending) => `${ending}.gz`),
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

/** A tab with no file of its own, as for a series. Lab offers no Rename, Download or Delete on it. */
export class Tab extends MainAreaWidget<ExplorerPanel> {
  constructor(content: ExplorerPanel) {
    super({ content });
    this.toolbar.hide();
    this.content.title.icon = icon;
    this.retitle();
  }

  retitle(): void {
    const name = PathExt.basename(this.content.place.file);
    this.content.title.label = name === "." ? "Series" : name || "Explorer";
  }
}

/**
 * A tab that is its file: Lab's Rename, Download and Delete act on its context, which is fixed. So when the explorer
 * moves on to another file, it also moves to another tab.
 * It is not a `DocumentWidget`, which renames its file whenever its title changes.
 */
export class DocumentTab extends Tab implements IDocumentWidget<ExplorerPanel> {
  constructor(
    readonly context: DocumentRegistry.Context,
    content: ExplorerPanel,
  ) {
    super(content);
    // Lab would copy the whole file to a checkpoint on opening, and write an empty model over it on saving.
    const nothing = async () => {};
    Object.assign(context, { createCheckpoint: nothing, restoreCheckpoint: nothing, save: nothing });
    context.pathChanged.connect(() => content.go({ ...content.place, file: context.localPath }), this);
  }

  setFragment(): void {}
}

export class TabFactory extends ABCWidgetFactory<DocumentTab> {
  /** The explorer that the next tab takes, in place of a new one. */
  nextPanel: ExplorerPanel | null = null;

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
    return new DocumentTab(context, this.nextPanel ?? new ExplorerPanel({ file: context.localPath }));
  }
}
