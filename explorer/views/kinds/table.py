"""A page of exact values. A compound's fields are its columns."""

from dataclasses import replace

import numpy as np

from explorer.compute.reduction import cell_states
from explorer.conventions.axis import cell_texts
from explorer.conventions.tables import Rows, previews, table_of
from explorer.decode.blocks import Damage
from explorer.decode.selection import Pick, as_array
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.store.model import Cell
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.kinds.image import plane
from explorer.views.picture import Table
from explorer.views.request import Request
from explorer.views.row_order import Filter, Key, MatchingRows, column_names, key_of, ordered
from explorer.views.scene import Scene

ROWS, COLUMNS = 100, 24
_STATES = {Cell.UNWRITTEN: "never written", Cell.DAMAGED: "damaged"}


def _has_fields(scene: Scene) -> bool:
    return bool(scene.array.dtype.names) and "phase" not in scene.parts


def rank(scene: Scene) -> int:
    if not scene.shape or not all(scene.shape) or scene.array.info.problem:
        return 0
    return 70 if _has_fields(scene) else 3


def axes(scene: Scene) -> tuple[int, int | None]:
    if len(scene.shape) == 1 or _has_fields(scene):
        return (scene.long_axes or [0])[-1], None
    return plane(scene)


def _whole_cells(request: Request) -> Request:
    view = request.view
    return request if view.reduce or view.difference else replace(request, view=replace(view, part=None))


def _ordering(request: Request, notes: list[str] | None) -> tuple[list[Filter], Key | None]:
    """What does not fit is left out with a note or, if there are no `notes`, raises."""
    view, filters, sort = request.view, [], None
    wanted = [(name, text) for name, text in view.filters if text.strip()]
    for name, text in [*wanted, *([] if view.sort is None else [(view.sort, "")])]:
        try:
            key = key_of(request, name)
            if text:
                filters.append(Filter.of(name, key, text))
            else:
                sort = key
        except ExplorerError as error:
            request.job.check()
            said = f"The rows cannot be {'filtered' if text else 'sorted'} by {name:.60}: {error}"
            if notes is None:
                raise ExplorerError(said) from None
            notes.append(said if said.endswith("?") else f"{said}.")
    return filters, sort


def check(request: Request) -> None:
    _ordering(_whole_cells(request), None)


def draw(request: Request) -> Table:
    scene, view, request, notes = request.scene, request.view, _whole_cells(request), list[str]()
    assert view.y is not None
    computed = bool(view.reduce or view.difference)
    array, down = request.values(), scene.axes[view.y]
    fields = array.dtype.names if view.x is None else None
    shape = down.length, len(fields) if fields else 1 if view.x is None else scene.shape[view.x]
    filters, sort = _ordering(request, notes)
    found = ordered(request, filters, sort, min(view.page[0], down.length) + ROWS) if filters or sort else None
    shape = found.count if found else shape[0], shape[1]
    first = [max(0, min(at, length - 1)) for at, length in zip(view.page, shape, strict=True)]
    page, columns = (
        range(at, min(at + step, length)) for at, step, length in zip(first, (ROWS, COLUMNS), shape, strict=True)
    )
    shown = found.first[page.start : page.stop] if found else as_array(page)
    rows: Pick = np.sort(shown) if found and page else page
    picks = {view.y: rows} if view.x is None else {view.y: rows, view.x: columns}
    key = request.key(picks)
    selection = array.select(key)

    def laid_out(flat: object) -> np.ndarray:
        return np.moveaxis(np.array(flat, object).reshape(selection.shape), list(picks), range(len(picks))).reshape(
            len(rows), 1 if view.x is None else len(columns)
        )

    table = table_of(array)
    if fields and table:
        headers = [fields[column] for column in columns]
        read = Rows(rows, job=request.job)
        texts = np.array([table.columns[name].texts(read, 200) for name in headers], object).T
        headers = [f"{name} (UTC)" if table.columns[name].zone else name for name in headers]
    elif fields:
        records = np.ma.getdata(array.read(selection, "mask")).reshape(-1)
        headers = [fields[column] for column in columns]
        texts = np.array([[value_text(record[name], 200) for name in headers] for record in records], object)
    else:
        texts = laid_out(previews(array, selection, request.job) or cell_texts(array, key, request.job))
        if array.dtype.kind == "f" and not view.raw:
            texts[texts == "nan"] = "missing"
        headers = [request.label] if view.x is None else scene.axes[view.x].texts(columns)
        if scene.flags and not computed and not view.raw and array.dtype != bool:
            meanings = laid_out([scene.flags.meaning(each) for each in array.read(selection, "mask").ravel().tolist()])
            texts = np.where(meanings == "", texts, texts + " " + meanings)
    damage: list[Damage] = []
    # Any other would be read again, in full.
    if page and (array.is_stored or not array.dtype.hasobject or array.encoding):
        cells, damage = cell_states(array, selection, request.job)
        for state, word in _STATES.items():
            texts[np.broadcast_to(laid_out(cells) == state, texts.shape)] = word
    labels = list(map(str, shown))
    if down.coordinate and not table:  # A table's index is among its columns.
        named = map(down.text, shown.tolist()) if found else down.texts(page)
        labels = [f"{row}  {text}" for row, text in zip(shown, named, strict=True)]
    return Table(
        corner="row" if table else down.name if view.x is None else f"{down.name} \\ {scene.axes[view.x].name}",
        columns=headers,
        labels=labels,
        rows=texts[np.searchsorted(as_array(rows), shown)].tolist(),
        start=(first[0], first[1]),
        step=(ROWS, COLUMNS),
        shape=shape,
        picks=dict(picks),
        notes=notes + [f"{each}." for each in damage[:2]],
        names=column_names(request, columns),
        sort=(str(view.sort), view.descending) if sort else None,
        filters=dict(view.filters),
        all_rows=down.length,
        matching=MatchingRows(request, filters, sort, found.count) if found else None,
    )


_CAN = Capabilities(choose_axes=True, derive=True)
KIND = Kind(
    "table",
    rank,
    axes,
    draw,
    _CAN,
    axis_labels=("Columns", "Rows"),
    order=4,
    asked_by=("sort", "descending", "filters"),
    check=check,
)
