"""A single value or string, and whatever has no values to show."""

import math

import numpy as np

from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.picture import Text
from explorer.views.request import Request
from explorer.views.scene import Scene

_LONGEST = 200_000


def rank(scene: Scene) -> int:
    spelled = scene.hints.characters and math.prod(scene.shape) <= _LONGEST
    return 100 if math.prod(scene.shape) <= 1 or scene.array.info.problem or spelled else 0


def draw(request: Request) -> Text:
    scene, array = request.scene, request.scene.array
    if array.info.problem:
        raise ExplorerError(f"{array.path}: {array.info.problem}")
    if not all(scene.shape):
        return Text(
            text="",
            notes=["This variable has a type but no dataspace." if array.info.null else "This variable has no values."],
        )
    try:
        values = array.read(array.select(), "raise", request.job)
    except ExplorerError:
        if not array.time:
            raise
        values = array.numbers(array.select())
    if scene.hints.characters:
        rows = np.ma.getdata(values).astype("<u2").T.reshape(scene.shape[-1], -1)
        return Text(text="\n".join(row.tobytes().decode("utf-16-le", "replace") for row in rows))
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
