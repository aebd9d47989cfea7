"""The chunks, laid over a picture: their edges, and in each a dot whose colour is its stored size."""

from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.store.chunk_index import UNWRITTEN
from explorer.views.picture import Dots, Picture, Ruler, Stroke
from explorer.views.placement import Placement
from explorer.views.request import Request
from explorer.wording import size_text

_EDGE_COLOUR, _RING_COLOUR = "#ff4d4d", "#333333"
_SIZE_COLOURS = ("#fff2e0", "#fdc38a", "#f97f3f", "#d32f1e", "#6e0a14")
_DOT_PX, _ROOM_FOR_A_DOT_PX = 9, 18


def add_chunks(request: Request, placement: Placement, picture: Picture) -> None:
    array = request.scene.array
    if not array.info.storage.chunks:
        raise ExplorerError(f"{array.path} has no chunks.")
    # Where the chunk changes from one point of a fine lattice to the next; this follows any projection.
    x, y = _lattice(placement.x, request.size[0]), _lattice(placement.y, request.size[1])
    found = placement.locate(x[None, :], y[:, None])
    numbers = [
        np.broadcast_to(cells // array.info.storage.chunks[axis], (len(y), len(x))) for axis, cells in found.items()
    ]
    inside = np.min(numbers, axis=0) >= 0
    upright = np.any([each[:, 1:] != each[:, :-1] for each in numbers], axis=0) & inside[:, 1:] & inside[:, :-1]
    level = np.any([each[1:] != each[:-1] for each in numbers], axis=0) & inside[1:] & inside[:-1]
    if upright.mean() > 0.2 or level.mean() > 0.2:
        raise ExplorerError("The chunks are too small to draw at this zoom.")
    (x0, y0), (y1, x1) = _runs(upright.T, x, y), _runs(level, y, x)
    picture.strokes.append(Stroke(np.append(x0, x1), np.append(y0, y1), _EDGE_COLOUR, 1.2))
    picture.legend.append((_EDGE_COLOUR, "edges of chunks"))
    # A quarter of the points each way is enough to find the middles.
    rows, columns = (4 * each for each in np.nonzero(inside[::4, ::4]))
    coords = np.tile(np.array(request.view.index) // array.chunks.shape, (len(rows), 1))
    for axis, each in zip(found, numbers, strict=True):
        coords[:, axis] = each[rows, columns]
    if len(rows):
        chosen = _middles(coords, rows, columns)
        if len(chosen) * _ROOM_FOR_A_DOT_PX**2 < inside.sum():
            _add_sizes(request, picture, coords[chosen], x[columns[chosen]], y[rows[chosen]])


def _middles(coords: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each chunk, the one of its points that is nearest to their mean, which may itself lie in another."""
    _, owners, counts = np.unique(coords, axis=0, return_inverse=True, return_counts=True)
    distances: Any = sum((each - (np.bincount(owners, each) / counts)[owners]) ** 2 for each in (rows, columns))
    return np.lexsort((distances, owners))[counts.cumsum() - counts]


def _add_sizes(request: Request, picture: Picture, coords: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Unwritten chunks get no dot: the picture itself marks them."""
    where = request.scene.array.stored.lookup().locate(coords)
    written = where.offsets != UNWRITTEN
    if not written.any():
        return
    sizes, x, y = where.sizes[written], x[written], y[written]
    low, high = int(sizes.min()), int(sizes.max())
    classes = np.rint((sizes - low) / (high - low or 1) * (len(_SIZE_COLOURS) - 1)).astype(int)
    picture.dots.append(Dots(x, y, _RING_COLOUR, _DOT_PX + 2))
    picture.dots += [Dots(x[classes == at], y[classes == at], _SIZE_COLOURS[at], _DOT_PX) for at in np.unique(classes)]
    picture.legend.append((_SIZE_COLOURS[0], f"{size_text(low)} stored"))
    if high > low:
        picture.legend.append((_SIZE_COLOURS[-1], f"{size_text(high)} stored"))


def _lattice(ruler: Ruler, pixels: float) -> np.ndarray:
    return np.linspace(ruler.start, ruler.end, int(pixels) * 2 + 1)[1::2]


def _runs(edges: np.ndarray, between: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's runs of true values as separate lines: where each lies, and where it starts and stops."""
    rows, ends = np.nonzero(np.diff(edges, axis=1, prepend=False, append=False))
    at = (between[rows[::2]] + between[rows[::2] + 1]) / 2
    spans = along[0] + (ends.reshape(-1, 2) - 0.5) * (along[1] - along[0])
    return np.outer(at, [1, 1, np.nan]).ravel(), np.column_stack([spans, at * np.nan]).ravel()
