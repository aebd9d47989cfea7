// The part of BokehJS that the scripts use. Bokeh's own declarations come with the Python package, in a folder whose
// path differs from machine to machine.

interface Settable {
  setv(properties: Partial<this>): void;
}

export interface Range extends Settable {
  start: number;
  end: number;
  reset_start: number;
  reset_end: number;
  bounds: [number, number];
  min_interval: number;
  readonly min: number;
  readonly max: number;
  readonly properties: Record<"start" | "end", { change: { connect(callback: () => void): void } }>;
}

interface Ticked extends Settable {
  visible: boolean;
  ticker: { ticks: number[] };
  major_label_overrides: Map<number, string>;
  major_label_text_color: string;
  major_tick_line_color: string | null;
}

export interface Axis extends Ticked {
  axis_label: string;
  axis_label_text_color: string;
  axis_line_color: string;
}

interface Grid extends Settable {
  readonly type: string;
  visible: boolean;
  grid_line_color: string;
  grid_line_alpha: number;
}

export type Columns = Record<string, ArrayLike<unknown>>;
export type LayerName = "backdrop" | "strokes" | "dots";

/** The models to which plot_template.py gives names. */
export type NamedModels = Record<LayerName, { visible: boolean; data_source: { data: Columns } }> &
  Record<"pan" | "wheel", { dimensions: "both" | "width" | "height" }>;

interface BokehDocument {
  get_model_by_name<Name extends keyof NamedModels>(name: Name): NamedModels[Name];
  clear(): void;
}

export interface Figure extends Settable {
  readonly document: BokehDocument;
  readonly x_range: Range;
  readonly y_range: Range;
  readonly below: [Axis];
  readonly left: [Axis];
  readonly center: Grid[];
  readonly properties: Record<"inner_width" | "inner_height", { change: { connect(callback: () => void): void } }>;
  min_border_left: number;
  min_border_right: number;
  min_border_top: number;
  min_border_bottom: number;
}

export interface FigureView {
  readonly model: Figure;
  readonly bbox: { width: number; height: number };
  readonly repainted: { connect(callback: () => void): void };
  request_repaint(): void;
  readonly canvas_view: { el: HTMLElement; events_el: HTMLElement };
  readonly frame: Record<"x_scale" | "y_scale", { invert(pixel: number): number; compute(at: number): number }> & {
    bbox: Record<"left" | "right" | "top" | "bottom", number> & { contains(x: number, y: number): boolean };
  };
}

/** The element around an embedded plot. The bridge and the browser tests find the plot through it. */
export type Holder = HTMLElement & { view?: FigureView };

interface Modules {
  "document/document": { Document: { from_json(json: unknown): BokehDocument } };
  "core/serialization/deserializer": {
    Deserializer: new (resolver: null) => { decode(data: unknown, buffers: Map<unknown, ArrayBufferLike>): unknown };
  };
}

export interface BokehJS {
  readonly version: string;
  readonly documents: BokehDocument[];
  readonly embed: { add_document_standalone(from: BokehDocument, target: HTMLElement): Promise<Iterable<FigureView>> };
  require<Name extends keyof Modules>(name: Name): Modules[Name];
}

declare global {
  /** Panel's page defines it, and bridge.js does for the scripts that it runs. */
  const Bokeh: BokehJS;
  /** The copies that bridge.js has loaded, by version. */
  var h5ncBokehs: Record<string, BokehJS> | undefined;
  /** See `lastAction` in channel.js. */
  var h5ncLastAction: number | undefined;
}
