"""A computed variable and its companions as a file, for the app to show one that no formula of one file gives."""

from dataclasses import replace

import numpy as np

from explorer.compute.expression import Expression, detached, with_array
from explorer.decode.array import Array
from explorer.decode.namespace import Namespace
from explorer.store.file import File
from explorer.store.listing import Listing
from explorer.store.memory import MemorySource
from explorer.store.model import Box, BoxValues, Storage


class _ResultReader(Listing):
    def __init__(self, name: str, expression: Expression, namespace: Namespace) -> None:
        self._expression = expression
        infos = (
            replace(each.info, storage=Storage("memory", each.info.shape, tile=each.shape), files=(), translation=None)
            for each in namespace.variables.values()
        )
        super().__init__(name, [namespace.node("/"), *infos])

    def format(self) -> str:
        return "computed"

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        def read(result: Array, box: Box) -> BoxValues:
            raw = result.sibling(path, raw=True)
            found = raw.with_damage(raw.select(box))
            return BoxValues(np.ma.getdata(found.values), found.cells, str(found.damage[0]) if found.damage else None)

        return with_array(self._expression, lambda result: [read(result, box) for box in boxes])


def as_file(expression: Expression) -> File:
    """It can still be read when the stores of the expression are closed."""
    expression = detached(expression)
    array = with_array(expression, lambda array: array)
    assert isinstance(array.namespace, Namespace)
    name = f"<{array.info.name}>"
    return File(MemorySource(name), reader=_ResultReader(name, expression, array.namespace))
