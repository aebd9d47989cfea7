"""Python that yields the values on screen, and Python that opens the same view."""

import dataclasses

import numpy as np

from explorer.views.frame import Frame, titles_of
from explorer.views.layout import Layout, PaneView
from explorer.views.on_screen import OnScreen
from explorer.views.picture import Table
from explorer.views.reading_code import block_lines, file_of, indices_text, span_over
from explorer.views.request import Request


def view_code(file: str | list[str], layout: Layout) -> str:
    settings = "".join(f"    {name}={value!r},\n" for name, value in layout.to_json().items())
    return f"import explorer\n\napp = explorer.explore(\n    {file!r},\n{settings})\napp"


def probe_code(file: str | list[str], layout: Layout) -> str:
    """It leaves them in `curves`. The app's own code works them out, since a box can take any cells of any grid."""
    opening = view_code(file, layout).removesuffix("app")
    return f"\n# What is below the picture, with its coordinates\n{opening}curves = app.curves\n"


def values_code(*frames: Frame) -> str:
    """It leaves the first pane's in `values`, and the others' in `values_2` and so on.

    It needs only h5py or xarray, unless those cannot read the values or weigh the grid's cells. The decoding is
    spelled out, because their own differs from ours.
    """
    imports, lines = {"import numpy as np"}, []
    for number, (frame, title) in enumerate(zip(frames, titles_of(frames), strict=True), 1):
        name = f"values_{number}" if number > 1 else "values"
        about = ", ".join(filter(None, (title and f"{name}: {title}", frame.request.caption, frame.lacking)))
        lines += ["", *([f"# {_one_line(about)}"] if about else []), *_frame_lines(name, frame, imports)]
    return "\n".join([*sorted(imports), *lines, ""])


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _frame_lines(name: str, frame: Frame, imports: set[str]) -> list[str]:
    if gathered := frame.drawn.gathered:
        return gathered.code(name, imports)
    if isinstance(frame.drawn, Table) and frame.drawn.matching:
        return _matching_rows(name, frame.request, imports)
    return _pane_lines(name, OnScreen.of(frame), imports)


def _matching_rows(name: str, request: Request, imports: set[str]) -> list[str]:
    """The app's own code finds them, since there can be millions."""
    imports.add("import explorer")
    view = dataclasses.replace(request.view, page=(0, request.view.page[1]))
    opening = view_code(file_of(request.scene.array), Layout((PaneView(view),))).splitlines()[2:-1]
    return [*opening, f"{name} = app.selection.values  # Every row that passes the filters, in order."]


def _pane_lines(name: str, shown: OnScreen, imports: set[str]) -> list[str]:
    spans = {axis: span_over(cells) for axis, cells in shown.cells.items()}
    lines, kept = block_lines(name, shown.frame.request, spans, imports), sorted(spans)
    for axis, cells in shown.cells.items():
        if not isinstance(cells, range):
            lines.append(f"{name} = {name}.take({indices_text(cells - spans[axis].start)}, axis={kept.index(axis)})")
    if shown.is_transposed:
        lines.append(f"{name} = {name}.transpose{tuple(map(kept.index, shown.cells))}  # as on screen")
    if shown.region.runs is not None:
        mask = shown.region.mask_in_order()
        rows, ends = np.nonzero(np.diff(mask.reshape(-1, mask.shape[-1]), axis=1, prepend=False, append=False))
        runs = list(zip(rows[::2].tolist(), ends[::2].tolist(), ends[1::2].tolist(), strict=True))
        lines += [
            f"in_view = np.zeros({name}.shape, bool)",
            f"for row, start, stop in {runs}:",
            f"    in_view{'' if mask.ndim == 2 else f'.reshape(-1, {mask.shape[-1]})'}[row, start:stop] = True",
            f"{name} = np.where(in_view, np.ma.filled({name}.astype(float), np.nan), np.nan)",
        ]
    return lines
