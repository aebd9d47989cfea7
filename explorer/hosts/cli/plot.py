"""h5nc plot"""

import dataclasses
import os
import re
from typing import Any

import click
import numpy as np

from explorer.api.formulas import is_formula
from explorer.api.store import Store
from explorer.conventions.assembled import has_values
from explorer.conventions.main_variable import main_variable
from explorer.decode.selection import parse_selection
from explorer.errors import ExplorerError, SelectionError
from explorer.formats import table
from explorer.hosts.cli import options, terminal
from explorer.store.file import Snapshot
from explorer.store.model import join
from explorer.views import figure, links, typed
from explorer.views.arrows import component_of
from explorer.views.colours import COLOUR_MAPS
from explorer.views.courses import spacings
from explorer.views.figure_command import path_in_link
from explorer.views.figure_size import SIZE_FORMS, paper_size
from explorer.views.fitting import fit, suitable_kinds
from explorer.views.frame import draw_first
from explorer.views.heights import has_pressures
from explorer.views.kinds import image, kind_of, kinds, line, with_implied_kind
from explorer.views.layout import Layout
from explorer.views.linking import LinkedRequests
from explorer.views.opening import request_for, scene_for
from explorer.views.probe_results import probe_values, write_probe
from explorer.views.request import Request
from explorer.views.samples import own_coordinate
from explorer.views.scene import Scene
from explorer.views.settings import MOST_LEVELS
from explorer.views.view import PROJECTIONS, SCALES, View
from explorer.write.output import written_whole

_PROJECTIONS = {name.replace(" ", "-").replace("é", "e"): name for name in PROJECTIONS}
_USUAL_PIXELS = 760, 480


def _levels(context: click.Context, parameter: click.Parameter, text: str | None) -> int | list[float] | None:
    if text is None:
        return None
    try:
        View().changed(**{str(parameter.name): (levels := typed.levels(text))})
    except ExplorerError:
        raise click.BadParameter(f"give a count from 2 to {MOST_LEVELS}, or rising numbers such as 0,1,2,5") from None
    return levels


def _route(context: click.Context, parameter: click.Parameter, text: str | None) -> list[tuple[float, float]] | None:
    try:
        return None if text is None else typed.places(text)
    except ExplorerError as error:
        raise click.BadParameter(str(error)) from None


@click.command("plot")
@options.with_store
@click.argument("path", required=False)
@options.select
@options.raw
@click.option("-o", "--output", required=True, metavar="OUT", help="A .pdf, .png or .svg figure, or a .gif animation.")
@click.option("--view", "link", metavar="LINK", help="A link copied from the app, whose panes are drawn.")
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="The folder that holds the link's other files. Default: that of FILE.",
)
@click.option("--kind", type=click.Choice([name for name, kind in kinds().items() if kind.can.plot]))
@click.option("--against", metavar="PATH", help="What runs across a scatter: a path, a formula or a table's column.")
@click.option("--up", metavar="PATH", help="What runs up a scatter, if that is not the variable itself.")
@click.option("--colour-by", metavar="PATH", help="The values or categories that colour a scatter's points.")
@click.option("--log-axes", type=click.Choice(["x", "y", "both"]), help="A scatter's logarithmic axes.")
@click.option("--channels", nargs=3, metavar="R G B", help="Three paths or formulas for a colour image.")
@click.option(
    "--bands", nargs=4, metavar="DIM R G B", help="A dimension, and three indices along it for a colour image."
)
@click.option("--projection", type=click.Choice(list(_PROJECTIONS)))
@click.option("--cmap", type=click.Choice(list(COLOUR_MAPS)), metavar="NAME", help="A colour map of the app's.")
@click.option("--scale", type=click.Choice(SCALES))
@click.option("--limits", type=float, nargs=2, metavar="LOW HIGH")
@click.option(
    "--route", callback=_route, metavar="'LON,LAT LON,LAT...'", help="The places that a section runs through."
)
@click.option(
    "--spacing", type=click.Choice(["time", "distance", "dimension"]), help="What places a section's columns."
)
@click.option("--log-pressure", is_flag=True, default=None, help="For a profile or a section.")
@click.option("--maximum", is_flag=True, default=None, help="Draw slices as maximum projections.")
@click.option("--arrows", nargs=2, metavar="U V", help="Two paths or formulas, such as \"file('v.nc')['v']\".")
@click.option("--reference-arrow", type=float, metavar="SPEED", help="What the key's arrow stands for.")
@click.option("--levels", callback=_levels, metavar="N|A,B,C", help="Discrete colours: how many, or their edges.")
@click.option("--filled", is_flag=True, default=None, help="Draw the levels as filled contours.")
@click.option("--contours", metavar="PATH", help="A variable to draw as contours.")
@click.option("--contour-levels", callback=_levels, metavar="N|A,B,C", help="The most contours, or their values.")
@click.option("--contour-labels", is_flag=True, default=None, help="Label the contours with their values.")
@click.option("--coastlines/--no-coastlines", default=None)
@click.option("--borders/--no-borders", default=None, help="The borders of countries.")
@click.option("--graticule/--no-graticule", default=None, help="Labelled meridians and parallels.")
@click.option("--title", metavar="TEXT", help="In place of the variable's name and position; '' for none.")
@click.option("--x-label", metavar="TEXT")
@click.option("--y-label", metavar="TEXT")
@click.option("--bar-label", metavar="TEXT", help="The label of the colour bar.")
@click.option(
    "--size",
    metavar="SIZE",
    help="The whole figure, as 89mm, 120x80mm, 7x4.5in, single or double (a journal's columns); or each plot inside its"
    " axes in pixels, by default 760x480.",
)
@click.option("--dpi", type=click.FloatRange(30, 2400), help="Default: 300 with a size on paper, or else 192.")
@click.option("--font-size", type=click.FloatRange(4, 36), metavar="POINTS", help="Default: 7 on paper, or else 9.")
@click.option("--curves", metavar="OUT", help="Also saves the values of the link's pins, profile or box, as in export.")
@options.force
def command(
    store: Store,
    path: str | None,
    select: str,
    output: str,
    link: str | None,
    root: str | None,
    size: str | None,
    curves: str | None,
    force: bool,
    **settings: Any,
) -> None:
    """Draw the view that the app would open with."""
    if root and not link:
        raise ExplorerError("--root needs --view")
    linked_file, layout, notes = links.read(link) if link else ("", Layout(), [])
    settings["projection"] = _PROJECTIONS.get(settings["projection"])
    given = {name: value for name, value in (settings | {"raw": settings["raw"] or None}).items() if value is not None}
    if "contours" in given and given["contours"] != path:
        given["contours"] = join("/", given["contours"])
    pixels, paper = _size(size) if size else (_USUAL_PIXELS, None)
    bands = given.pop("bands", None)
    view = layout.first.changed(**given, **{"figure_size": paper} if size else {})
    if view.fitted_limits and given.keys() & {"levels", "filled"}:
        view = view.without(["limits"])
    snapshot = store.file.snapshot()
    beside = options.beside(store)

    def named_in_link(name: str) -> Snapshot:
        return beside(path_in_link(name, linked_file, store.file.source, root))

    open_other, path = beside if path else named_in_link, path or view.path or "/"
    own_names = {path, path := _variable_to_draw(snapshot, path)}
    path, select = options.with_selection(store, path, select, open_other)
    view = dataclasses.replace(view, path=path, contours=path if view.contours in own_names else view.contours)
    scene = scene_for(snapshot, view, store.device, open_other)
    if bands:
        view = view.changed(bands=given.setdefault("bands", _bands(scene, *bands)))
    view = with_implied_kind(view)
    view, window = _selecting(view, scene, select, output.lower().endswith(".gif")) if select else (view, None)
    usual = kind_of(fit(view, scene)[0])
    if not view.kind and scene.parts and usual.can.slice and not usual.can.plot:
        view = dataclasses.replace(view, kind=line.KIND.name)  # A table has no figure, but its columns do.
    request, unfit = request_for(scene, view, named_in_link)
    if given.keys() & {"against", "up", "colour_by", "channels"}:
        request = dataclasses.replace(request, open_other=beside)
    _check_options(request, given)
    if settings["arrows"]:
        request = dataclasses.replace(request, open_other=beside)
        for component in settings["arrows"]:
            component_of(request, component)  # It raises for a variable that is absent, or on another grid.
    requests = [dataclasses.replace(request, window=window)]
    for pane in layout.panes[1:]:
        theirs = named_in_link(pane.file) if pane.file else snapshot
        other = dataclasses.replace(pane.view, path=_variable_to_draw(theirs, pane.view.path or "/"))
        request, more = request_for(scene_for(theirs, other, store.device, named_in_link), other, named_in_link)
        requests.append(request)
        unfit += more
    for note in notes + unfit:
        click.echo(terminal.printable(note), err=True)
    scenes = [each for request in requests for each in (request.scene, request.other) if each]
    read = [snapshot for each in scenes for snapshot in each.array.chunks.snapshots]
    with terminal.progress(scene.array.path) as job, written_whole(output, force, read=read) as partial:
        requests = [dataclasses.replace(each, size=pixels, job=job) for each in requests]
        if not (view.index or view.at):
            requests[0] = dataclasses.replace(requests[0], view=draw_first(requests[0]).request.view)
        # The options are the first pane's, so with any of them that one leads.
        active = 0 if select or given else layout.active
        panes = LinkedRequests(tuple(requests), layout.linked, active, () if select else layout.linked_at)
        if curves:
            chosen, frame = table.find(os.path.splitext(curves)[1]), panes.draw()[panes.active]
            values = probe_values(frame, frame.request.scene.array.snapshot.origin or store.file)
            with written_whole(curves, force, read=read) as saved, saved.open("wb") as stream:
                write_probe(values, chosen, stream)
        partial.write_bytes(figure.save(panes, os.path.splitext(output)[1][1:].lower()))


def _size(text: str) -> tuple[tuple[int, int], str | None]:
    """That of each plot in pixels, and that of the figure on paper."""
    sides = re.fullmatch(r"\s*(\d{2,4})\s*[x×X,]\s*(\d{2,4})\s*", text)
    if sides and all(60 <= int(side) <= 4000 for side in sides.groups()):
        return (int(sides[1]), int(sides[2])), None
    try:
        return _USUAL_PIXELS, paper_size(text)
    except ValueError:
        raise ExplorerError(
            f"the size must be like 760x480, with sides from 60 to 4000 pixels, or {SIZE_FORMS}; not {text!r}"
        ) from None


def _check_options(request: Request, given: dict[str, Any]) -> None:
    """Raises for an option that would have no effect."""
    view, can = request.view, request.can
    if given.get("kind", view.kind) != view.kind:
        offered = [name for name in suitable_kinds(request.scene) if kinds()[name].can.plot]
        raise ExplorerError(
            f"--kind {given['kind']} does not suit {request.scene.array.info.name}, which can be drawn as:"
            f" {', '.join(offered) or 'no picture'}"
        )
    needs = {
        f"a map or an image, and this is a {view.kind}": (can.add_layers, "arrows"),
        f"a map, an image or a section, and this is a {view.kind}": (can.add_contours, "contours", "filled"),
        f"a view with a colour map, and this is a {view.kind}": (
            can.map_colours or can.pair_values,
            "cmap",
            "levels",
            "bar_label",
        ),
        **{
            f"--kind {name}, and this is a {view.kind}": (each.asked_by == kind_of(view).asked_by, *each.asked_by)
            for name, each in kinds().items()
        },
        f"a map, and this is a {view.kind}": (can.project, "projection", "coastlines", "borders", "graticule"),
        f"a section, and this is a {view.kind}": (can.cut_columns, "route", "spacing"),
        "levels on a map": (view.route, "route"),
        "a section with no route, whose columns differ in that": (view.spacing in spacings(request), "spacing"),
        "a profile or a section against pressure": (has_pressures(request), "log_pressure"),
        "--kind slices": (can.cross_hair, "maximum"),
        "--contours": (view.contours, "contour_levels", "contour_labels"),
        "--arrows": (view.arrows, "reference_arrow"),
        "a grid that has a projection of its own": (view.projection, "projection"),
        "a count for --levels, since a list sets the limits itself": (not isinstance(view.levels, tuple), "limits"),
    }
    for needed, (is_met, *names) in needs.items():
        if not is_met and (name := next((each for each in names if each in given), None)):
            raise ExplorerError(f"--{name.replace('_', '-')} needs {needed}")
    if "contours" in given and view.contours != view.path:
        request.for_companion(given["contours"])  # It raises for a variable that is absent, or on another grid.


def _bands(scene: Scene, dim: str, *indices: str) -> list[int]:
    names = [axis.name for axis in scene.axes]
    if dim not in names:
        raise ExplorerError(f"{scene.array.info.name} has no dimension {dim!r:.60}; it has {', '.join(names)}")
    if not all(each.isdecimal() for each in indices):
        raise ExplorerError(f"--bands takes three indices along {dim}, such as 2 1 0")
    return [names.index(dim), *map(int, indices)]


def _variable_to_draw(snapshot: Snapshot, path: str) -> str:
    """A group stands for its main variable."""
    if is_formula(snapshot, path):
        return path
    node = snapshot.find(path := join("/", path))
    if node.kind != "group" or has_values(snapshot, node):
        return path
    if not (main := main_variable(snapshot, path)):
        raise ExplorerError(f"{snapshot.name}: there is no variable to draw")
    return main


def _selecting(view: View, scene: Scene, text: str, animated: bool) -> tuple[View, dict[int, range] | None]:
    """An index sets a slider. A slice sets a zoom, or the cells that a map, a reduction or an animation takes.

    What stays sliced goes on the axes.
    """
    selection = scene.array.select(parse_selection(text))
    picks = selection.picks
    if not all(isinstance(pick, range) and pick.step == 1 and pick for pick in picks):
        raise SelectionError("a picture takes indices, and slices that are not empty and have no step")
    cut = {axis: range(pick[0], pick[-1] + 1) for axis, pick in enumerate(picks) if len(pick) < scene.shape[axis]}
    usual = fit(view, scene)[0]
    view = view.changed(index=[cut[axis].start if axis in cut else at for axis, at in enumerate(usual.index)])
    kept = [axis for axis in selection.kept_axes if len(picks[axis]) > 1 and axis not in usual.reduce]
    if (can := kind_of(usual).can).cross_hair or (
        scene.level_axis is not None and (can.cut_columns or can.stack_profiles)
    ):
        return _selecting_in_depth(view, scene, kept, cut, animated)
    if not kept:
        raise SelectionError("the selection is one cell, which makes no picture")
    if kind_of(usual).can.pair_values:  # What stays sliced gives the points, but for the first axis of an animation.
        sliders = [axis for axis in range(len(picks)) if axis not in kept] + (kept[:1] if animated else [])
        return view.changed(sliders=sliders), cut
    asks_for_plane = kind_of(usual).can.add_curves and len(kept) == 2 and "," in text
    if not {usual.x, usual.y} - {None} <= set(kept) or (asks_for_plane and not view.kind):
        y, x = kept[-2:] if len(kept) > 1 else (None, kept[0])
        if y is not None and (scene.axes[x].role == "z" or scene.axes[y].role == "t"):
            y, x = x, y
        view = dataclasses.replace(view, kind=_kind_on_axes(usual, 1 if y is None else 2), x=x, y=y)
    view = fit(view, scene)[0]
    shown = [axis for axis in (view.x, view.y) if axis is not None]
    sliders = [axis for axis in kept if axis not in shown and axis != (view.bands or [scene.hints.colour_axis])[0]]
    # A GIF runs along the first of them.
    if unused := [axis for axis in sliders[1 if animated else 0 :] if axis in cut]:
        name = scene.axes[unused[0]].name
        raise SelectionError(f"a picture shows one index of {name}, not a slice; give one, or save a .gif along it")
    # Neither is drawn along the cells' own axis, so a zoom cannot stand for a slice.
    is_scattered = kind_of(view).can.project or (kind_of(view).can.plot and own_coordinate(scene, view))
    if kind_of(view).can.lay_flat and cut.keys() & shown:
        raise SelectionError("a mesh that is not on a map is drawn whole; select its faces in a formula, with isel")
    window = {
        axis: cells
        for axis, cells in cut.items()
        if axis in (*view.reduce, *sliders) or (is_scattered and axis in shown)
    }
    if animated:  # It does not run along an axis that was given an index.
        window |= {axis: cells for axis, cells in cut.items() if axis not in shown}
    if not cut.keys() & shown:
        return view, window
    if is_scattered:
        return view.changed(zoom=None), window
    ends = [scene.axes[axis].edges(np.array([picks[axis][0], picks[axis][-1] + 1])).tolist() for axis in shown]
    return view.changed(zoom=ends[0] + ends[-1]), window


def _selecting_in_depth(
    view: View, scene: Scene, kept: list[int], cut: dict[int, range], animated: bool
) -> tuple[View, dict[int, range]]:
    """Indices place the cross-hair of slices. A profile or a section takes the levels and one more sliced axis."""
    usual = fit(view, scene)[0]
    can, others = kind_of(usual).can, [axis for axis in kept if axis != scene.level_axis]
    if can.cut_columns and others and usual.x not in others:
        view = view.changed(x=others[-1])
    elif can.stack_profiles and len(others) == 1 and not animated:
        view = view.changed(y=others[0])
    request = Request(scene, fit(view, scene)[0], can)
    spanned = [] if can.cross_hair else [*request.shown, *request.gathered_axes]
    if lost := [axis for axis in spanned if axis not in kept and scene.shape[axis] > 1]:
        raise SelectionError(f"a {usual.kind} runs along {scene.axes[lost[0]].name}, so that takes a slice or ':'")
    sliders = [axis for axis in kept if axis not in spanned][1 if animated else 0 :]
    if unused := [axis for axis in sliders if axis in cut]:
        raise SelectionError(f"a picture shows one index of {scene.axes[unused[0]].name}, not a slice")
    return view, cut


def _kind_on_axes(fitted: View, count: int) -> str:
    """A kind that plots any `count` dimensions along its axes: the view's own if it can, or else a line or an image."""
    kind = kind_of(fitted)
    if kind.can.plot and kind.can.choose_axes and count == len({fitted.x, fitted.y} - {None}):
        return kind.name
    return line.KIND.name if count == 1 else image.KIND.name
