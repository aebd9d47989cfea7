"""Every message between Python and the page's scripts, and the check of those that come from the page.

Python sends a component's script changes of its state, and a few one-off answers. The script sends actions back.
`python tools/make_message_types.py` writes these types to static/messages.d.ts, against which the scripts are checked.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, TypedDict, TypeVar, get_args

import msgspec
import numpy as np

from explorer.errors import ExplorerError

_Message = TypeVar("_Message", bound=Mapping[str, object])

# An array's annotation is its type in the browser.
Floats: TypeAlias = Annotated[np.ndarray, "Float64Array"]
Codes: TypeAlias = Annotated[np.ndarray, "Uint8Array"]
Pixels: TypeAlias = Annotated[np.ndarray, "(Uint8Array | Uint32Array) & { shape: [number, number] }"]

Rectangle: TypeAlias = tuple[float, float, float, float]
"""x0, x1, y0, y1, in the units of the plot's axes."""
Facts: TypeAlias = Sequence[tuple[str, str]]
"""Names and their values."""
Legend: TypeAlias = Sequence[tuple[str, str]]
"""Colours and what they mean."""
Ticks: TypeAlias = Sequence[tuple[float, str]]
ViewFields: TypeAlias = Mapping[str, object]
"""Fields of a `View` as JSON has them. The view checks their values."""
Host: TypeAlias = Literal["standalone", "lab", "notebook"]
TreeName: TypeAlias = Literal["files", "contents", "results", "found"]


# Actions of several components


class Ready(TypedDict):
    """The script has started, and asks for the whole state."""

    action: Literal["ready"]


class ChangeView(TypedDict):
    action: Literal["change"]
    fields: ViewFields


class SelectNode(TypedDict):
    action: Literal["select"]
    path: str


# The store browser


class ListFiles(TypedDict):
    action: Literal["list_files"]


class OpenSeries(TypedDict):
    action: Literal["series"]
    name: str


class Search(TypedDict):
    action: Literal["search"]
    text: str


class AskForRows(TypedDict):
    action: Literal["window"]
    tree: TreeName
    start: int
    stop: int


class ToggleRow(TypedDict):
    action: Literal["toggle"]
    tree: TreeName
    key: str
    position: int
    expand: bool


class ChooseRow(TypedDict):
    action: Literal["choose"]
    tree: TreeName
    key: str


BrowserAction: TypeAlias = Ready | ListFiles | OpenSeries | Search | AskForRows | ToggleRow | ChooseRow


class Row(TypedDict):
    key: str
    name: str
    kind: Literal["folder", "file", "group", "variable", "type", "link"]
    detail: str
    about: NotRequired[str]
    expandable: NotRequired[bool]
    expanded: NotRequired[bool]
    depth: NotRequired[int]
    position: NotRequired[int]
    """Its place among its siblings."""
    siblings: NotRequired[int]
    parent: NotRequired[int]
    """The number of its parent's row, or -1 at the top."""


class TreeWindow(TypedDict, total=False):
    """The rows of a tree that are in sight, or the problem that hides them."""

    total: int
    start: int
    rows: list[Row]
    selected: str | None
    reveal: int | None
    """The number of a row to scroll to."""
    status: str
    """How a search is going."""
    query: str
    """The text that was searched for."""
    problem: str


class SeriesOffer(TypedDict):
    name: str
    """A folder or a glob."""
    label: str
    about: str


class BrowserState(TypedDict, total=False):
    title: str
    series: list[SeriesOffer]
    files: TreeWindow
    contents: TreeWindow
    results: TreeWindow
    """The formulas that have been drawn from the open file."""
    found: TreeWindow


# The inspector


class ChooseTab(TypedDict):
    action: Literal["tab"]
    name: str


class CountHidden(TypedDict):
    action: Literal["count"]


ChunkColouring: TypeAlias = Literal["size", "ratio"]


class MapChunks(TypedDict):
    action: Literal["chunks"]
    by: ChunkColouring
    verify: bool


class CheckFile(TypedDict):
    action: Literal["check"]


class SubmitForm(TypedDict):
    action: Literal["what_if", "compare"]
    values: dict[str, str]


class OpenDifference(TypedDict):
    action: Literal["unfold", "show_difference"]
    path: str


InspectorAction: TypeAlias = (
    Ready | ChangeView | SelectNode | ChooseTab | CountHidden | MapChunks | CheckFile | SubmitForm | OpenDifference
)


class TextBlock(TypedDict):
    type: Literal["text"]
    text: str


class FactsBlock(TypedDict):
    type: Literal["facts"]
    rows: Facts


class ButtonBlock(TypedDict):
    type: Literal["button"]
    label: str
    message: InspectorAction


class TableBlock(TypedDict):
    type: Literal["table"]
    head: list[str]
    rows: list[list[str]]


class Item(TypedDict):
    title: str
    text: str
    code: NotRequired[str | None]
    mark: NotRequired[str]
    """The class that colours its edge."""
    depth: NotRequired[int]
    message: NotRequired[InspectorAction]
    """What a click on it sends."""


class ItemsBlock(TypedDict):
    type: Literal["items"]
    items: list[Item]


class FormField(TypedDict):
    name: str
    label: str
    options: NotRequired[list[str]]
    hint: NotRequired[str]


class FormBlock(TypedDict):
    type: Literal["form"]
    action: Literal["what_if", "compare"]
    fields: list[FormField]
    values: dict[str, str]
    submit: str


class GridBlock(TypedDict):
    type: Literal["grid"]
    codes: Codes
    shape: tuple[int, int]
    palette: str
    """The colour of each code, with spaces between."""
    legend: Legend


class Tile(TypedDict):
    name: str
    label: str
    path: str | None
    area: tuple[float, float, float, float]
    """Left, top, width and height, as fractions of the treemap."""
    colour: str


class TreemapBlock(TypedDict):
    type: Literal["treemap"]
    tiles: list[Tile]


Block: TypeAlias = TextBlock | FactsBlock | ButtonBlock | TableBlock | ItemsBlock | FormBlock | GridBlock | TreemapBlock
Section: TypeAlias = tuple[str, list[Block]]
"""A title, and what stands under it."""


class Details(TypedDict):
    path: str
    sections: list[Section]


class Panels(TypedDict):
    tabs: list[str]
    tab: str
    sections: list[Section]
    """Those of the open tab."""


class InspectorState(TypedDict, total=False):
    details: Details | None
    panels: Panels | None


# The viewer's actions


class TypePair(TypedDict):
    """Two numbers were typed for a field of the view."""

    action: Literal["pair"]
    field: str
    texts: list[str]


class MoveSlider(TypedDict):
    action: Literal["step"]
    axis: int
    position: int
    gesture: NotRequired[float]
    """The same for all the steps of one drag or play, which are undone together."""
    rate: NotRequired[float]
    """Positions a second, if it is a step of a play."""


class Press(TypedDict):
    """The pointer is down on a picture with a cross-hair, so a click there may follow."""

    action: Literal["press"]
    x: float
    y: float


class Echo(TypedDict):
    """Its answer follows whatever the actions before it have changed. The frames that then wait know of those."""

    action: Literal["echo"]
    token: float


class Zoom(TypedDict):
    action: Literal["zoom"]
    pane: int
    area: Rectangle | None
    gesture: NotRequired[float]


class AddPane(TypedDict):
    """With no path, it starts as a copy of the active pane."""

    action: Literal["add_pane"]
    file: NotRequired[str]
    path: NotRequired[str]


class ChoosePane(TypedDict):
    action: Literal["activate", "close_pane"]
    pane: int


LinkName: TypeAlias = Literal["time", "level", "zoom", "cursor", "colours"]


class SetLink(TypedDict):
    action: Literal["link"]
    name: LinkName
    on: bool


class UndoOrRedo(TypedDict):
    action: Literal["undo", "redo"]


class GoToStep(TypedDict):
    """The browser has gone back or forward."""

    action: Literal["go_to_step"]
    step: int


class JumpTo(TypedDict):
    """A date, a coordinate or an index was typed beside a slider."""

    action: Literal["jump"]
    axis: int
    text: str


class Resize(TypedDict):
    action: Literal["resize"]
    width: float
    height: float
    density: float
    pane: NotRequired[int]


class FollowFile(TypedDict):
    action: Literal["follow"]
    on: bool


class CancelWork(TypedDict):
    action: Literal["cancel"]
    lane: str


class DismissNotes(TypedDict):
    action: Literal["dismiss"]


class ChooseScope(TypedDict):
    """Whether the statistics are of the whole variable, or of the cells in view."""

    action: Literal["scope"]
    whole: bool


class LocateExtreme(TypedDict):
    action: Literal["locate"]
    extreme: Literal["min", "max"]


class FindNext(TypedDict):
    """Goes to the next cell that meets the typed condition."""

    action: Literal["find_next"]
    skip_frame: bool


class Hover(TypedDict):
    """Without a position, the pointer has left the picture."""

    action: Literal["hover"]
    x: NotRequired[float]
    y: NotRequired[float]
    pane: NotRequired[int]


class HoverDetail(TypedDict):
    """The pointer is on the curves or the image below the picture."""

    action: Literal["hover_detail"]
    x: float
    y: float


class Pin(TypedDict):
    action: Literal["pin"]
    x: float
    y: float
    gesture: NotRequired[float]


class Save(TypedDict):
    action: Literal["save"]
    format: str
    along: int | None
    """The axis that is playing, which an animation follows."""
    rate: float


class SaveDetail(TypedDict):
    action: Literal["save_detail"]
    format: str


class SaveWorkspace(TypedDict):
    action: Literal["save_workspace"]


class Upload(TypedDict):
    action: Literal["curve", "workspace"]
    name: str
    data: str
    """The file, in base64."""


class UploadTooLarge(TypedDict):
    action: Literal["too_large"]
    name: str
    most: int


class ForgetCurves(TypedDict):
    action: Literal["forget_curves"]


class OpenMore(TypedDict):
    action: Literal["more"]


class CloseDetail(TypedDict):
    action: Literal["close_detail"]


CodePurpose: TypeAlias = Literal["values", "notebook", "figure_command", "figure_code"]


class AskForCode(TypedDict):
    action: Literal["code"]
    purpose: CodePurpose


class ShowFigureSheet(TypedDict):
    action: Literal["figure_sheet"]
    open: bool


TypedField: TypeAlias = Literal[
    "title",
    "x_label",
    "y_label",
    "bar_label",
    "figure_size",
    "levels",
    "contour_levels",
    "reference_arrow",
    "route",
    "find",
]


class TypeText(TypedDict):
    action: Literal["text"]
    field: TypedField
    text: str


class TypeFormula(TypedDict):
    """Asks to draw a formula, or for the names that can continue it."""

    action: Literal["formula", "complete"]
    text: str


class OpenComputeMenu(TypedDict):
    action: Literal["compute_menu"]


ViewerAction: TypeAlias = (
    Ready
    | ChangeView
    | SelectNode
    | TypePair
    | MoveSlider
    | Press
    | Echo
    | Zoom
    | AddPane
    | ChoosePane
    | SetLink
    | UndoOrRedo
    | GoToStep
    | JumpTo
    | Resize
    | FollowFile
    | CancelWork
    | DismissNotes
    | ChooseScope
    | LocateExtreme
    | FindNext
    | Hover
    | HoverDetail
    | Pin
    | Save
    | SaveDetail
    | SaveWorkspace
    | Upload
    | UploadTooLarge
    | ForgetCurves
    | OpenMore
    | CloseDetail
    | AskForCode
    | ShowFigureSheet
    | TypeText
    | TypeFormula
    | OpenComputeMenu
)


# The viewer's controls


class Choice(TypedDict):
    type: Literal["select", "buttons"]
    label: str
    options: list[tuple[str, ViewFields]]
    """Each option's text, and the change that choosing it makes."""
    chosen: int
    bare: NotRequired[bool]
    """Whether the label is left off the screen."""


class Switch(TypedDict):
    type: Literal["switch"]
    label: str
    field: str
    on: bool
    about: str


class Pair(TypedDict):
    type: Literal["pair"]
    label: str
    field: str
    values: list[str]


class TextField(TypedDict):
    type: Literal["text"]
    label: str
    field: TypedField
    value: str
    placeholder: str


class Button(TypedDict):
    type: Literal["button"]
    label: str
    message: ViewerAction


class FileButton(TypedDict):
    type: Literal["file"]
    label: str
    action: Literal["curve", "workspace"]
    accept: str


class Commands(TypedDict):
    """A list that sends the entry that is chosen, and stays on none of them."""

    type: Literal["commands"]
    label: str
    options: list[tuple[str, ViewerAction]]


class LinkSwitch(TypedDict):
    type: Literal["link"]
    label: str
    name: LinkName
    on: bool
    about: str


Control: TypeAlias = Choice | Switch | Pair | TextField | Button | FileButton | Commands | LinkSwitch
Group: TypeAlias = tuple[str, list[Control]]
"""Controls under a heading."""
DragMode: TypeAlias = Literal["pan", "zoom", "line", "box"]


class Slider(TypedDict):
    axis: int
    name: str
    length: int
    over_sweeps: NotRequired[bool]


class Tools(TypedDict, total=False):
    """All that stays the same from step to step."""

    title: str
    about: str
    main: list[Control]
    more: list[Group]
    computes: bool
    """Whether it has the Compute menu."""
    sliders: list[Slider]
    drag: list[DragMode]
    figures: list[str]
    """The formats in which the picture can be saved."""
    formats: list[str]
    """The formats in which the values can be saved."""
    local: bool
    follow: bool | None
    """Whether a growing file is followed; None if the file cannot grow."""


# What the viewer draws


class Ruler(TypedDict):
    label: str
    start: float
    end: float
    ticks: Ticks


class Raster(TypedDict):
    pixels: Pixels
    """Palette codes (uint8) or RGBA (uint32)."""
    extent: Rectangle


class ColourBar(TypedDict):
    label: str
    levels: int
    ticks: Ticks
    ends: tuple[str | None, str | None]
    """The colours of the arrows at its low end and its high end, where it has them."""
    below: bool


class Label(TypedDict):
    x: float
    y: float
    text: str
    side: Literal["on", "left", "below"]
    angle: float


class Strokes(TypedDict):
    """Lines as columns, each with one entry for a line."""

    xs: list[Floats]
    ys: list[Floats]
    colour: list[str]
    width: list[float]
    alpha: list[float]


class Dots(TypedDict):
    x: Floats
    y: Floats
    colour: str
    size: float


class Picture(TypedDict):
    type: Literal["picture"]
    x: Ruler
    y: Ruler
    home: Rectangle | None
    aspect: float | None
    free: Literal["both", "width", "height"]
    raster: Raster | None
    palette: str
    """The colour of each code, with spaces between. One string is far quicker to send than 256."""
    bar: ColourBar | None
    strokes: Strokes
    handles: list[tuple[float, float]]
    dots: list[Dots]
    labels: list[Label]
    reference: tuple[float, str] | None
    """The reference arrow's length, as a share of the plot's width, and its speed."""


class TablePage(TypedDict):
    type: Literal["table"]
    corner: str
    columns: list[str]
    labels: list[str]
    rows: list[list[str]]
    start: tuple[int, int]
    step: tuple[int, int]
    shape: tuple[int, int]
    names: list[str]
    """What the view's `sort` and `filters` call the columns."""
    sort: tuple[str, bool] | None
    """The column that orders the rows, and whether it descends."""
    filters: list[tuple[str, str]]
    all_rows: int
    """With those that the filters leave out."""


class SingleValue(TypedDict):
    type: Literal["text"]
    text: str
    units: str


class Weight(TypedDict):
    name: str
    path: str
    shape: str
    counts: list[int]
    ends: tuple[str, str]
    flag: str


class Layer(TypedDict):
    name: str
    type: str
    count: str
    weights: list[Weight]


class KerasModel(TypedDict):
    type: Literal["model"]
    parameters: str
    settings: Facts
    layers: list[Layer]


Drawn: TypeAlias = Picture | TablePage | SingleValue | KerasModel


class Link(TypedDict):
    file: str
    is_file: bool
    """Whether that names one file that exists, and not a series."""
    refusal: str
    """Why no link can open this view; empty if one can."""
    view: str
    binder: str
    """The address that launches this repository again, if the server is one of Binder's."""


class PaneFrame(TypedDict, total=False):
    """What one pane shows."""

    serial: int
    """It changes whenever the pane has been drawn again."""
    problem: str
    hint: str
    drawn: Drawn | None
    was_sent: bool
    """Whether `drawn` is left out, since a frame that waits has brought it."""
    title: str
    caption: str
    """Where its sliders are."""
    lacking: str
    """Says which time or level of the linked panes it lacks."""
    notes: list[str]
    layout: str
    """A text that changes whenever the axes come to mean something else."""
    plane: str
    """The same text for panes whose positions mean the same."""
    zoom: Rectangle | None


class Frame(TypedDict, total=False):
    """All that changes with every step. From `index` on, it describes the active pane."""

    serial: int
    link: Link
    panes: list[PaneFrame]
    active: int
    linked: list[LinkName]
    index: Sequence[int]
    positions: list[str]
    """The coordinate at each slider."""
    partial: bool
    legend: Legend
    notes: list[str]
    source: str


class Run(TypedDict):
    """The frames that are drawn ahead, and wait in the browser. They are void once this has another number."""

    number: int
    axis: int | None
    stride: int
    click: tuple[float, float] | None
    """Where a click leads to its frame, if no slider does."""


class Notices(TypedDict):
    notes: list[str]
    progress: list[tuple[str, str, float]]
    """The lane, the label and the finished fraction of each long task."""


class Summary(TypedDict):
    serial: int
    """That of the pane's frame that it describes."""
    whole: bool
    facts: Facts
    counts: list[int]
    ends: tuple[str, str]


class Detail(TypedDict):
    """The series, profile or box below the picture."""

    title: str
    index: NotRequired[list[int | None]]
    """Where the sliders were when it was read. A series holds for every position of its own."""
    facts: NotRequired[Facts]
    drawn: NotRequired[Picture | None]
    legend: NotRequired[Legend]
    notes: NotRequired[list[str]]
    controls: NotRequired[list[Control]]
    formats: NotRequired[list[str]]
    """The formats in which its values can be saved."""


class Steps(TypedDict):
    step: int
    """The number of the current step of the history. A later one has a greater number."""
    can_undo: bool
    can_redo: bool


class Preview(TypedDict):
    png: bytes | None
    about: str
    """The figure's size, or why there is none."""
    stale: bool
    """Whether a newer one is being drawn. The last then stays on screen."""


class ViewerState(TypedDict, total=False):
    host: Host
    template: str
    """The plot that the script embeds, as Bokeh's JSON."""
    tools: Tools | None
    formula: str | None
    """What is on screen, as the formula bar writes it; None if no file is open."""
    frame: Frame | None
    ahead: Run | None
    backdrops: list[Strokes]
    history: Steps
    notices: Notices | None
    summary: Summary | None
    detail: Detail | None
    figure: list[tuple[str, list[Control]]] | None
    """The controls of the figure's sheet, while that is open."""
    preview: Preview | None


# The viewer's one-off answers


class Readout(TypedDict):
    value: str
    place: NotRequired[str]
    index: NotRequired[str]
    remark: NotRequired[str]


class Cursor(TypedDict):
    """Where the pointer's place is in a pane. It lacks a side that the two panes do not share."""

    pane: int
    x: float | None
    y: float | None
    value: str


class HoverAnswer(TypedDict):
    readout: Readout | None
    cursors: list[Cursor]
    serials: NotRequired[list[int]]
    """Those of the panes' frames that it was read in."""


class WaitingFrame(TypedDict):
    waiting: Frame
    run: int


class EchoAnswer(TypedDict):
    echo: float


class Code(TypedDict):
    code: str
    purpose: CodePurpose


class DownloadPart(TypedDict):
    download: str
    """The name of the file."""
    type: str
    part: bytes
    first: bool
    last: bool


class Completions(TypedDict):
    before: str
    """The text before the caret."""
    word: str
    """The end of that text, which an option replaces."""
    options: list[str]


class FormulaMistake(TypedDict):
    text: str
    mistake: str
    column: int | None


class ComputeMenu(TypedDict):
    entries: list[tuple[str, list[Button]]]


FormulaAnswer: TypeAlias = Completions | FormulaMistake | ComputeMenu
Answer: TypeAlias = HoverAnswer | WaitingFrame | EchoAnswer | Code | DownloadPart | FormulaAnswer


# The page that holds the three


class PageState(TypedDict, total=False):
    host: Host
    panels: dict[str, bool]
    """Whether each side panel is visible, for those that the user has shown or hidden."""
    pane: int | None
    """The pane that the side panels act on, if there are several."""
    kept: str
    """What a reload should bring back besides the view."""


class ShowPanel(TypedDict):
    action: Literal["panel"]
    name: Literal["browser", "inspector"]
    visible: bool


class Restore(TypedDict):
    action: Literal["restore"]
    kept: str


PageAction: TypeAlias = Ready | ShowPanel | Restore


# What any component sends and receives

State: TypeAlias = BrowserState | InspectorState | ViewerState | PageState


class StateChange(TypedDict):
    changes: State


ToScript: TypeAlias = StateChange | Answer
Action: TypeAlias = BrowserAction | InspectorAction | ViewerAction | PageAction


# The bridge, which carries those messages in JupyterLab and in notebooks


class AskForBokeh(TypedDict):
    loaded: list[str]
    """The versions of BokehJS that the page has."""


class Mount(AskForBokeh):
    mount: str
    """Tells apart the places that show one component, such as two cells."""
    root: NotRequired[str]
    """The folder that Jupyter serves, if it has the explorer's extension."""


class FromComponent(TypedDict):
    name: str
    message: Annotated[object, "Action"]
    """The component checks it."""


class OpenTab(TypedDict):
    file: str
    """From Jupyter's root; "" stands for the first file there."""
    view: NotRequired[str]
    """As a link has it."""
    kept: NotRequired[str]
    """As the page last published it."""


ToBridge: TypeAlias = Mount | FromComponent
ToTab: TypeAlias = OpenTab | AskForBokeh | ToBridge


class ComponentSource(TypedDict):
    name: str
    """Empty for the outermost component."""
    script: str
    styles: str


class Sources(TypedDict):
    """The answer to `Mount`."""

    mount: str
    components: list[ComponentSource]


class ToComponent(TypedDict):
    name: str
    message: ToScript


class BokehScript(TypedDict):
    """Its one buffer is BokehJS."""

    version: str


class Encoded(TypedDict):
    """`Sources` or a `ToComponent`, as this version of Bokeh encodes it."""

    version: str
    data: str
    ids: list[str]
    """Those of the buffers that come with it."""


FromBridge: TypeAlias = BokehScript | Encoded


def checked(data: object, expected: type[_Message]) -> _Message:
    """Returns a message from the page if it has exactly the expected type, and otherwise raises with the reason."""
    try:
        message = msgspec.convert(data, expected)
    except msgspec.ValidationError as error:
        raise ExplorerError(f"the page's {expected.__name__} message is not valid: {error!s:.200}") from None
    if isinstance(data, Mapping) and (unknown := [name for name in data if name not in message]):
        raise ExplorerError(f"the page's {expected.__name__} message is not valid: it has no field {unknown[0]!r:.40}")
    return message


def checked_action(data: object, actions: object) -> Mapping[str, object]:
    """Checks an action against the member of the union `actions` that has its name."""
    name = data.get("action") if isinstance(data, Mapping) else None
    if not isinstance(name, str) or name not in actions_by_name(actions):
        raise ExplorerError(f"the page sent the unknown action {name!r:.40}")
    return checked(data, actions_by_name(actions)[name])


@functools.cache
def actions_by_name(actions: object) -> dict[str, Any]:
    return {name: each for each in get_args(actions) for name in get_args(each.__annotations__["action"])}
