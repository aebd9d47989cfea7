// Generated from messages.py by tools/make_message_types.py. Do not edit.

export type Floats = Float64Array;

export type Codes = Uint8Array;

export type Pixels = (Uint8Array | Uint32Array) & { shape: [number, number] };

/** x0, x1, y0, y1, in the units of the plot's axes. */
export type Rectangle = [number, number, number, number];

/** Names and their values. */
export type Facts = Array<[string, string]>;

/** Colours and what they mean. */
export type Legend = Array<[string, string]>;

export type Ticks = Array<[number, string]>;

/** Fields of a `View` as JSON has them. The view checks their values. */
export type ViewFields = Record<string, unknown>;

export type Host = "standalone" | "lab" | "notebook";

export type TreeName = "files" | "contents" | "results" | "found";

/** The script has started, and asks for the whole state. */
export interface Ready {
  action: "ready";
}

export interface ChangeView {
  action: "change";
  fields: ViewFields;
}

export interface SelectNode {
  action: "select";
  path: string;
}

export interface ListFiles {
  action: "list_files";
}

export interface OpenSeries {
  action: "series";
  name: string;
}

export interface Search {
  action: "search";
  text: string;
}

export interface AskForRows {
  action: "window";
  tree: TreeName;
  start: number;
  stop: number;
}

export interface ToggleRow {
  action: "toggle";
  tree: TreeName;
  key: string;
  position: number;
  expand: boolean;
}

export interface ChooseRow {
  action: "choose";
  tree: TreeName;
  key: string;
}

export type BrowserAction = Ready | ListFiles | OpenSeries | Search | AskForRows | ToggleRow | ChooseRow;

export interface Row {
  key: string;
  name: string;
  kind: "folder" | "file" | "group" | "variable" | "type" | "link";
  detail: string;
  about?: string;
  expandable?: boolean;
  expanded?: boolean;
  depth?: number;
  /** Its place among its siblings. */
  position?: number;
  siblings?: number;
  /** The number of its parent's row, or -1 at the top. */
  parent?: number;
}

/** The rows of a tree that are in sight, or the problem that hides them. */
export interface TreeWindow {
  total?: number;
  start?: number;
  rows?: Array<Row>;
  selected?: string | null;
  /** The number of a row to scroll to. */
  reveal?: number | null;
  /** How a search is going. */
  status?: string;
  /** The text that was searched for. */
  query?: string;
  problem?: string;
}

export interface SeriesOffer {
  /** A folder or a glob. */
  name: string;
  label: string;
  about: string;
}

export interface BrowserState {
  title?: string;
  series?: Array<SeriesOffer>;
  files?: TreeWindow;
  contents?: TreeWindow;
  /** The formulas that have been drawn from the open file. */
  results?: TreeWindow;
  found?: TreeWindow;
}

export interface ChooseTab {
  action: "tab";
  name: string;
}

export interface CountHidden {
  action: "count";
}

export type ChunkColouring = "size" | "ratio";

export interface MapChunks {
  action: "chunks";
  by: ChunkColouring;
  verify: boolean;
}

export interface CheckFile {
  action: "check";
}

export interface SubmitForm {
  action: "what_if" | "compare";
  values: Record<string, string>;
}

export interface OpenDifference {
  action: "unfold" | "show_difference";
  path: string;
}

export type InspectorAction = Ready | ChangeView | SelectNode | ChooseTab | CountHidden | MapChunks | CheckFile | SubmitForm | OpenDifference;

export interface TextBlock {
  type: "text";
  text: string;
}

export interface FactsBlock {
  type: "facts";
  rows: Facts;
}

export interface ButtonBlock {
  type: "button";
  label: string;
  message: InspectorAction;
}

export interface TableBlock {
  type: "table";
  head: Array<string>;
  rows: Array<Array<string>>;
}

export interface Item {
  title: string;
  text: string;
  code?: string | null;
  /** The class that colours its edge. */
  mark?: string;
  depth?: number;
  /** What a click on it sends. */
  message?: InspectorAction;
}

export interface ItemsBlock {
  type: "items";
  items: Array<Item>;
}

export interface FormField {
  name: string;
  label: string;
  options?: Array<string>;
  hint?: string;
}

export interface FormBlock {
  type: "form";
  action: "what_if" | "compare";
  fields: Array<FormField>;
  values: Record<string, string>;
  submit: string;
}

export interface GridBlock {
  type: "grid";
  codes: Codes;
  shape: [number, number];
  /** The colour of each code, with spaces between. */
  palette: string;
  legend: Legend;
}

export interface Tile {
  name: string;
  label: string;
  path: string | null;
  /** Left, top, width and height, as fractions of the treemap. */
  area: [number, number, number, number];
  colour: string;
}

export interface TreemapBlock {
  type: "treemap";
  tiles: Array<Tile>;
}

export type Block = TextBlock | FactsBlock | ButtonBlock | TableBlock | ItemsBlock | FormBlock | GridBlock | TreemapBlock;

/** A title, and what stands under it. */
export type Section = [string, Array<Block>];

export interface Details {
  path: string;
  sections: Array<Section>;
}

export interface Panels {
  tabs: Array<string>;
  tab: string;
  /** Those of the open tab. */
  sections: Array<Section>;
}

export interface InspectorState {
  details?: Details | null;
  panels?: Panels | null;
}

/** Two numbers were typed for a field of the view. */
export interface TypePair {
  action: "pair";
  field: string;
  texts: Array<string>;
}

export interface MoveSlider {
  action: "step";
  axis: number;
  position: number;
  /** The same for all the steps of one drag or play, which are undone together. */
  gesture?: number;
  /** Positions a second, if it is a step of a play. */
  rate?: number;
}

/** The pointer is down on a picture with a cross-hair, so a click there may follow. */
export interface Press {
  action: "press";
  x: number;
  y: number;
}

/** Its answer follows whatever the actions before it have changed. The frames that then wait know of those. */
export interface Echo {
  action: "echo";
  token: number;
}

export interface Zoom {
  action: "zoom";
  pane: number;
  area: Rectangle | null;
  gesture?: number;
}

/** With no path, it starts as a copy of the active pane. */
export interface AddPane {
  action: "add_pane";
  file?: string;
  path?: string;
}

export interface ChoosePane {
  action: "activate" | "close_pane";
  pane: number;
}

export type LinkName = "time" | "level" | "zoom" | "cursor" | "colours";

export interface SetLink {
  action: "link";
  name: LinkName;
  on: boolean;
}

export interface UndoOrRedo {
  action: "undo" | "redo";
}

/** The browser has gone back or forward. */
export interface GoToStep {
  action: "go_to_step";
  step: number;
}

/** A date, a coordinate or an index was typed beside a slider. */
export interface JumpTo {
  action: "jump";
  axis: number;
  text: string;
}

export interface Resize {
  action: "resize";
  width: number;
  height: number;
  density: number;
  pane?: number;
}

export interface FollowFile {
  action: "follow";
  on: boolean;
}

export interface CancelWork {
  action: "cancel";
  lane: string;
}

export interface DismissNotes {
  action: "dismiss";
}

/** Whether the statistics are of the whole variable, or of the cells in view. */
export interface ChooseScope {
  action: "scope";
  whole: boolean;
}

export interface LocateExtreme {
  action: "locate";
  extreme: "min" | "max";
}

/** Goes to the next cell that meets the typed condition. */
export interface FindNext {
  action: "find_next";
  skip_frame: boolean;
}

/** Without a position, the pointer has left the picture. */
export interface Hover {
  action: "hover";
  x?: number;
  y?: number;
  pane?: number;
}

/** The pointer is on the curves or the image below the picture. */
export interface HoverDetail {
  action: "hover_detail";
  x: number;
  y: number;
}

export interface Pin {
  action: "pin";
  x: number;
  y: number;
  gesture?: number;
}

export interface Save {
  action: "save";
  format: string;
  /** The axis that is playing, which an animation follows. */
  along: number | null;
  rate: number;
}

export interface SaveDetail {
  action: "save_detail";
  format: string;
}

export interface SaveWorkspace {
  action: "save_workspace";
}

export interface Upload {
  action: "curve" | "workspace";
  name: string;
  /** The file, in base64. */
  data: string;
}

export interface UploadTooLarge {
  action: "too_large";
  name: string;
  most: number;
}

export interface ForgetCurves {
  action: "forget_curves";
}

export interface OpenMore {
  action: "more";
}

export interface CloseDetail {
  action: "close_detail";
}

export type CodePurpose = "values" | "notebook" | "figure_command" | "figure_code";

export interface AskForCode {
  action: "code";
  purpose: CodePurpose;
}

export interface ShowFigureSheet {
  action: "figure_sheet";
  open: boolean;
}

export type TypedField = "title" | "x_label" | "y_label" | "bar_label" | "figure_size" | "levels" | "contour_levels" | "reference_arrow" | "route" | "find";

export interface TypeText {
  action: "text";
  field: TypedField;
  text: string;
}

/** Asks to draw a formula, or for the names that can continue it. */
export interface TypeFormula {
  action: "formula" | "complete";
  text: string;
}

export interface OpenComputeMenu {
  action: "compute_menu";
}

export type ViewerAction = Ready | ChangeView | SelectNode | TypePair | MoveSlider | Press | Echo | Zoom | AddPane | ChoosePane | SetLink | UndoOrRedo | GoToStep | JumpTo | Resize | FollowFile | CancelWork | DismissNotes | ChooseScope | LocateExtreme | FindNext | Hover | HoverDetail | Pin | Save | SaveDetail | SaveWorkspace | Upload | UploadTooLarge | ForgetCurves | OpenMore | CloseDetail | AskForCode | ShowFigureSheet | TypeText | TypeFormula | OpenComputeMenu;

export interface Choice {
  type: "select" | "buttons";
  label: string;
  /** Each option's text, and the change that choosing it makes. */
  options: Array<[string, ViewFields]>;
  chosen: number;
  /** Whether the label is left off the screen. */
  bare?: boolean;
}

export interface Switch {
  type: "switch";
  label: string;
  field: string;
  on: boolean;
  about: string;
}

export interface Pair {
  type: "pair";
  label: string;
  field: string;
  values: Array<string>;
}

export interface TextField {
  type: "text";
  label: string;
  field: TypedField;
  value: string;
  placeholder: string;
}

export interface Button {
  type: "button";
  label: string;
  message: ViewerAction;
}

export interface FileButton {
  type: "file";
  label: string;
  action: "curve" | "workspace";
  accept: string;
}

/** A list that sends the entry that is chosen, and stays on none of them. */
export interface Commands {
  type: "commands";
  label: string;
  options: Array<[string, ViewerAction]>;
}

export interface LinkSwitch {
  type: "link";
  label: string;
  name: LinkName;
  on: boolean;
  about: string;
}

export type Control = Choice | Switch | Pair | TextField | Button | FileButton | Commands | LinkSwitch;

/** Controls under a heading. */
export type Group = [string, Array<Control>];

export type DragMode = "pan" | "zoom" | "line" | "box";

export interface Slider {
  axis: number;
  name: string;
  length: number;
  over_sweeps?: boolean;
}

/** All that stays the same from step to step. */
export interface Tools {
  title?: string;
  about?: string;
  main?: Array<Control>;
  more?: Array<Group>;
  /** Whether it has the Compute menu. */
  computes?: boolean;
  sliders?: Array<Slider>;
  drag?: Array<DragMode>;
  /** The formats in which the picture can be saved. */
  figures?: Array<string>;
  /** The formats in which the values can be saved. */
  formats?: Array<string>;
  local?: boolean;
  /** Whether a growing file is followed; None if the file cannot grow. */
  follow?: boolean | null;
}

export interface Ruler {
  label: string;
  start: number;
  end: number;
  ticks: Ticks;
}

export interface Raster {
  /** Palette codes (uint8) or RGBA (uint32). */
  pixels: Pixels;
  extent: Rectangle;
}

export interface ColourBar {
  label: string;
  levels: number;
  ticks: Ticks;
  /** The colours of the arrows at its low end and its high end, where it has them. */
  ends: [string | null, string | null];
  below: boolean;
}

export interface Label {
  x: number;
  y: number;
  text: string;
  side: "on" | "left" | "below";
  angle: number;
}

/** Lines as columns, each with one entry for a line. */
export interface Strokes {
  xs: Array<Floats>;
  ys: Array<Floats>;
  colour: Array<string>;
  width: Array<number>;
  alpha: Array<number>;
}

export interface Dots {
  x: Floats;
  y: Floats;
  colour: string;
  size: number;
}

export interface Picture {
  type: "picture";
  x: Ruler;
  y: Ruler;
  home: Rectangle | null;
  aspect: number | null;
  free: "both" | "width" | "height";
  raster: Raster | null;
  /** The colour of each code, with spaces between. One string is far quicker to send than 256. */
  palette: string;
  bar: ColourBar | null;
  strokes: Strokes;
  handles: Array<[number, number]>;
  dots: Array<Dots>;
  labels: Array<Label>;
  /** The reference arrow's length, as a share of the plot's width, and its speed. */
  reference: [number, string] | null;
}

export interface TablePage {
  type: "table";
  corner: string;
  columns: Array<string>;
  labels: Array<string>;
  rows: Array<Array<string>>;
  start: [number, number];
  step: [number, number];
  shape: [number, number];
  /** What the view's `sort` and `filters` call the columns. */
  names: Array<string>;
  /** The column that orders the rows, and whether it descends. */
  sort: [string, boolean] | null;
  filters: Array<[string, string]>;
  /** With those that the filters leave out. */
  all_rows: number;
}

export interface SingleValue {
  type: "text";
  text: string;
  units: string;
}

export interface Weight {
  name: string;
  path: string;
  shape: string;
  counts: Array<number>;
  ends: [string, string];
  flag: string;
}

export interface Layer {
  name: string;
  type: string;
  count: string;
  weights: Array<Weight>;
}

export interface KerasModel {
  type: "model";
  parameters: string;
  settings: Facts;
  layers: Array<Layer>;
}

export type Drawn = Picture | TablePage | SingleValue | KerasModel;

export interface Link {
  file: string;
  /** Whether that names one file that exists, and not a series. */
  is_file: boolean;
  /** Why no link can open this view; empty if one can. */
  refusal: string;
  view: string;
  /** The address that launches this repository again, if the server is one of Binder's. */
  binder: string;
}

/** What one pane shows. */
export interface PaneFrame {
  /** It changes whenever the pane has been drawn again. */
  serial?: number;
  problem?: string;
  hint?: string;
  drawn?: Drawn | null;
  /** Whether `drawn` is left out, since a frame that waits has brought it. */
  was_sent?: boolean;
  title?: string;
  /** Where its sliders are. */
  caption?: string;
  /** Says which time or level of the linked panes it lacks. */
  lacking?: string;
  notes?: Array<string>;
  /** A text that changes whenever the axes come to mean something else. */
  layout?: string;
  /** The same text for panes whose positions mean the same. */
  plane?: string;
  zoom?: Rectangle | null;
}

/** All that changes with every step. From `index` on, it describes the active pane. */
export interface Frame {
  serial?: number;
  link?: Link;
  panes?: Array<PaneFrame>;
  active?: number;
  linked?: Array<LinkName>;
  index?: Array<number>;
  /** The coordinate at each slider. */
  positions?: Array<string>;
  partial?: boolean;
  legend?: Legend;
  notes?: Array<string>;
  source?: string;
}

/** The frames that are drawn ahead, and wait in the browser. They are void once this has another number. */
export interface Run {
  number: number;
  axis: number | null;
  stride: number;
  /** Where a click leads to its frame, if no slider does. */
  click: [number, number] | null;
}

export interface Notices {
  notes: Array<string>;
  /** The lane, the label and the finished fraction of each long task. */
  progress: Array<[string, string, number]>;
}

export interface Summary {
  /** That of the pane's frame that it describes. */
  serial: number;
  whole: boolean;
  facts: Facts;
  counts: Array<number>;
  ends: [string, string];
}

/** The series, profile or box below the picture. */
export interface Detail {
  title: string;
  /** Where the sliders were when it was read. A series holds for every position of its own. */
  index?: Array<number | null>;
  facts?: Facts;
  drawn?: Picture | null;
  legend?: Legend;
  notes?: Array<string>;
  controls?: Array<Control>;
  /** The formats in which its values can be saved. */
  formats?: Array<string>;
}

export interface Steps {
  /** The number of the current step of the history. A later one has a greater number. */
  step: number;
  can_undo: boolean;
  can_redo: boolean;
}

export interface Preview {
  png: ArrayBuffer | null;
  /** The figure's size, or why there is none. */
  about: string;
  /** Whether a newer one is being drawn. The last then stays on screen. */
  stale: boolean;
}

export interface ViewerState {
  host?: Host;
  /** The plot that the script embeds, as Bokeh's JSON. */
  template?: string;
  tools?: Tools | null;
  /** What is on screen, as the formula bar writes it; None if no file is open. */
  formula?: string | null;
  frame?: Frame | null;
  ahead?: Run | null;
  backdrops?: Array<Strokes>;
  history?: Steps;
  notices?: Notices | null;
  summary?: Summary | null;
  detail?: Detail | null;
  /** The controls of the figure's sheet, while that is open. */
  figure?: Array<[string, Array<Control>]> | null;
  preview?: Preview | null;
}

export interface Readout {
  value: string;
  place?: string;
  index?: string;
  remark?: string;
}

/** Where the pointer's place is in a pane. It lacks a side that the two panes do not share. */
export interface Cursor {
  pane: number;
  x: number | null;
  y: number | null;
  value: string;
}

export interface HoverAnswer {
  readout: Readout | null;
  cursors: Array<Cursor>;
  /** Those of the panes' frames that it was read in. */
  serials?: Array<number>;
}

export interface WaitingFrame {
  waiting: Frame;
  run: number;
}

export interface EchoAnswer {
  echo: number;
}

export interface Code {
  code: string;
  purpose: CodePurpose;
}

export interface DownloadPart {
  /** The name of the file. */
  download: string;
  type: string;
  part: ArrayBuffer;
  first: boolean;
  last: boolean;
}

export interface Completions {
  /** The text before the caret. */
  before: string;
  /** The end of that text, which an option replaces. */
  word: string;
  options: Array<string>;
}

export interface FormulaMistake {
  text: string;
  mistake: string;
  column: number | null;
}

export interface ComputeMenu {
  entries: Array<[string, Array<Button>]>;
}

export type FormulaAnswer = Completions | FormulaMistake | ComputeMenu;

export type Answer = HoverAnswer | WaitingFrame | EchoAnswer | Code | DownloadPart | FormulaAnswer;

export interface PageState {
  host?: Host;
  /** Whether each side panel is visible, for those that the user has shown or hidden. */
  panels?: Record<string, boolean>;
  /** The pane that the side panels act on, if there are several. */
  pane?: number | null;
  /** What a reload should bring back besides the view. */
  kept?: string;
}

export interface ShowPanel {
  action: "panel";
  name: "browser" | "inspector";
  visible: boolean;
}

export interface Restore {
  action: "restore";
  kept: string;
}

export type PageAction = Ready | ShowPanel | Restore;

export type State = BrowserState | InspectorState | ViewerState | PageState;

export interface StateChange {
  changes: State;
}

export type ToScript = StateChange | Answer;

export type Action = BrowserAction | InspectorAction | ViewerAction | PageAction;

export interface AskForBokeh {
  /** The versions of BokehJS that the page has. */
  loaded: Array<string>;
}

export interface Mount extends AskForBokeh {
  /** Tells apart the places that show one component, such as two cells. */
  mount: string;
  /** The folder that Jupyter serves, if it has the explorer's extension. */
  root?: string;
}

export interface FromComponent {
  name: string;
  /** The component checks it. */
  message: Action;
}

export interface OpenTab {
  /** From Jupyter's root; "" stands for the first file there. */
  file: string;
  /** As a link has it. */
  view?: string;
  /** As the page last published it. */
  kept?: string;
}

export type ToBridge = Mount | FromComponent;

export type ToTab = OpenTab | AskForBokeh | ToBridge;

export interface ComponentSource {
  /** Empty for the outermost component. */
  name: string;
  script: string;
  styles: string;
}

/** The answer to `Mount`. */
export interface Sources {
  mount: string;
  components: Array<ComponentSource>;
}

export interface ToComponent {
  name: string;
  message: ToScript;
}

/** Its one buffer is BokehJS. */
export interface BokehScript {
  version: string;
}

/** `Sources` or a `ToComponent`, as this version of Bokeh encodes it. */
export interface Encoded {
  version: string;
  data: string;
  /** Those of the buffers that come with it. */
  ids: Array<string>;
}

export type FromBridge = BokehScript | Encoded;
