"""A kind of view: the mean of each column of an image, as a curve."""

from explorer.plugins.views import (
    Capabilities,
    Curve,
    Kind,
    Picture,
    Request,
    Scene,
    chart,
    damage_notes,
    ruler_of,
    span_of_curve,
)


def rank(scene: Scene) -> int:
    """It is low, so this view has a button but no file opens on it."""
    return 1 if scene.plottable and len(scene.long_axes) >= 2 else 0


def axes(scene: Scene) -> tuple[int, int]:
    return scene.long_axes[-2], scene.long_axes[-1]


def draw(request: Request) -> Picture:
    view, width_px = request.view, request.size[0]
    across, rows = request.scene.axes[view.x], range(request.scene.shape[view.y])
    low, high = view.zoom[:2] if view.zoom else across.extent
    span = span_of_curve(across, low, high, width_px)

    # One bin holds all rows, and as many columns as fall on a pixel. Memory does not grow with the variable.
    array, picks = request.values(), {view.y: rows, view.x: span.cells}
    binned = request.bins(array, array.select(request.key(picks)), {view.y: len(rows), view.x: span.factor}, ("mean",))
    curve = Curve("mean", (span.edges[:-1] + span.edges[1:]) / 2, binned.layers["mean"].ravel())

    picture = chart([curve], ruler_of(across, low, high, width_px / 110), f"Mean of {request.label}", request.size)
    picture.picks, picture.home = picks, (*across.extent, picture.y.start, picture.y.end)
    picture.notes += damage_notes(binned)
    return picture


KIND = Kind("means", rank, axes, draw, Capabilities(plot=True, choose_axes=True), order=99)
