"""A single value or string, and whatever has no values to show."""

import math

from explorer.conventions.tables import Rows, previews, table_of
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.picture import Text
from explorer.views.request import Request
from explorer.views.scene import Scene

_LONGEST, _MOST_FIELDS = 200_000, 100


def rank(scene: Scene) -> int:
    return 100 if math.prod(scene.shape) <= 1 or scene.array.info.problem else 0


def draw(request: Request) -> Text:
    scene, array = request.scene, request.scene.array
    if array.info.problem:
        raise ExplorerError(f"{array.path}: {array.info.problem}")
    if not all(scene.shape):
        return Text(
            text="",
            notes=["This variable has a type but no dataspace." if array.info.null else "This variable has no values."],
        )
    if table := table_of(array):
        row, shown = Rows(range(1), job=request.job), list(table.columns.items())[:_MOST_FIELDS]
        notes = [f"These are the first {len(shown)} of {len(table.columns):,} fields."]
        lines = (f"{name}: {column.texts(row, 2000)[0]}" for name, column in shown)
        return Text(text="\n".join(lines), notes=notes if len(shown) < len(table.columns) else [])
    if texts := previews(array, array.select(), request.job):
        return Text(text=texts[0])
    try:
        values = array.read(array.select(), "raise", request.job)
    except ExplorerError:
        if not array.time:
            raise
        values = array.numbers(array.select())
    value = values.reshape(-1)[0]
    if array.dtype.names:
        return Text(text="\n".join(f"{name}: {value_text(value[name], 2000)}" for name in array.dtype.names))
    text = "missing" if array.dtype.kind == "f" and value != value and not array.raw else value_text(value, _LONGEST)
    units = "" if array.time or text == "missing" else scene.units
    return Text(
        text=text,
        units=(scene.flags.meaning(value) if array.numeric and not array.time and text != "missing" else "") or units,
    )


KIND = Kind("value", rank, lambda scene: (None, None), draw, Capabilities(slice=False))
