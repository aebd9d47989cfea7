"""A scatter of 50 million points beside hvPlot's, and sorting a table of 10 million rows beside pandas.

    python -m benchmarks.points [FOLDER] [--scale 1] [--repeats 2] [--only scatter table]

Each run is a new process, whose imports are not timed. It opens the file and ends with the pixels or the page in
memory. hvPlot and Datashader are left out if they are not installed. Their compiled code is first warmed on a few
points, so that its compiling is not counted either. The memory is the process's peak, less what it had before.
"""

import argparse
import dataclasses
import importlib.util
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil

SIZE = 720, 460
TABLE_VIEWS: dict[str, dict[str, Any]] = {
    "sort numbers": {"sort": "height", "descending": True},
    "sort categories": {"sort": "kind"},
    "sort text": {"sort": "name"},
    "filter and sort": {"sort": "height", "filters": {"kind": "b | c", "height": "> 1"}},
}


def write_points(path: Path, count: int, compression: str | None) -> None:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        options = {"compression": compression, "compression_opts": 1, "shuffle": True} if compression else {}
        x, y = (file.create_dataset(name, (count,), "f4", chunks=(10**5,), **options) for name in "xy")
        for start in range(0, count, 10**6):
            across, noise = random.standard_normal((2, min(10**6, count - start)), np.float32).round(3)
            x[start : start + 10**6], y[start : start + 10**6] = across, (np.sin(2 * across) + noise / 3).round(3)


def write_table(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        table = file.create_group("obs")
        table.attrs.update({"encoding-type": "dataframe", "_index": "name", "column-order": ["height", "kind"]})
        table["name"] = random.integers(97, 123, (count, 8), np.uint8).view("S8")[:, 0]
        table["height"] = np.where(random.random(count) < 0.05, np.nan, random.standard_normal(count))
        table.create_group("kind").attrs.update({"encoding-type": "categorical", "ordered": False})
        table["kind"].update(codes=random.integers(-1, 4, count, np.int8), categories=np.array(list("abcd"), "S1"))


def ours(path: str, settings: dict[str, Any]) -> Callable[[Callable[[], None]], object]:
    import explorer
    from explorer.views.colours import ramp
    from explorer.views.frame import draw
    from explorer.views.kinds import kinds
    from explorer.views.opening import request_for, scene_for
    from explorer.views.view import View

    kinds(), ramp("bids:viridis")

    def run(on_draft: Callable[[], None]) -> object:
        store, view = explorer.open(path), View().changed(**settings)
        request = request_for(
            scene_for(store.file.snapshot(), view, store.device), view, lambda _: store.file.snapshot()
        )[0]
        return draw(dataclasses.replace(request, size=SIZE, preview=lambda drawn: on_draft()))

    return run


def hvplot_scatter(path: str, settings: dict[str, Any]) -> Callable[[Callable[[], None]], object]:
    import holoviews as hv
    import pandas as pd

    importlib.import_module("hvplot.pandas")

    def render(columns: dict[str, np.ndarray]) -> object:
        frame: Any = pd.DataFrame(columns, copy=False)
        return hv.render(frame.hvplot.scatter("x", "y", rasterize=True, frame_width=SIZE[0], frame_height=SIZE[1]))

    def run(on_draft: Callable[[], None]) -> object:
        with h5py.File(path) as file:
            return render({name: file[name][...] for name in "xy"})

    render({name: np.arange(100, dtype="f4") for name in "xy"})
    return run


def pandas_page(path: str, settings: dict[str, Any]) -> Callable[[Callable[[], None]], object]:
    """It reads only the columns that decide the order."""
    import pandas as pd

    def run(on_draft: Callable[[], None]) -> object:
        with h5py.File(path) as file:
            read = {
                "height": lambda: file["obs/height"][...],
                "name": lambda: file["obs/name"][...].astype(str),
                "kind": lambda: pd.Categorical.from_codes(file["obs/kind/codes"][...], list("abcd")),
            }
            frame = pd.DataFrame({name: read[name]() for name in {settings["sort"], *settings.get("filters", ())}})
        if "filters" in settings:
            frame = frame[frame["kind"].isin(["b", "c"]) & (frame["height"] > 1)]
        return frame.sort_values(settings["sort"], ascending=not settings.get("descending"), kind="stable")[:100]

    return run


RUNNERS = {"h5nc": ours, "hvPlot": hvplot_scatter, "pandas": pandas_page}


def measure_here(tool: str, path: str, settings: str) -> None:
    run, drafts = RUNNERS[tool](path, json.loads(settings)), list[float]()
    before, started, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    run(lambda: drafts.append(time.perf_counter() - started))
    whole, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([min([whole, *drafts]), whole, time.process_time() - cpu, (peak - before) / 1e6]))


def compare(title: str, tools: list[str], path: Path, settings: dict[str, Any], repeats: int) -> None:
    runs: dict[str, list[list[float]]] = {tool: [] for tool in tools}
    for tool in tools * repeats:
        command = [sys.executable, "-m", "benchmarks.points", "--measure", tool, str(path), json.dumps(settings)]
        runs[tool].append(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    for tool, found in runs.items():
        first, whole, cpu, memory = np.min(found, axis=0)
        print(f"| {title} | {tool} | {first:.2f} s | {whole:.2f} s | {cpu:.2f} s | {memory:.0f} MB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(tempfile.gettempdir(), "h5nc-points"))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=["scatter", "table"], default=["scatter", "table"])
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        measure_here(*given.measure)
        return
    given.folder.mkdir(parents=True, exist_ok=True)
    print("| Job | Tool | First drawn | Complete | CPU time | Memory |\n|---|---|---|---|---|---|")
    peers = ["hvPlot"] if all(map(importlib.util.find_spec, ("hvplot", "datashader"))) else []
    for compression in ("gzip", None) if "scatter" in given.only else ():
        count = int(5e7 * given.scale)
        if not (path := given.folder / f"points-{count}-{compression}.h5").exists():
            write_points(path, count, compression)
        title = f"{count:,} points, {compression or 'not compressed'}"
        compare(title, ["h5nc", *peers], path, {"path": "/y", "against": "/x"}, given.repeats)
    for title, settings in TABLE_VIEWS.items() if "table" in given.only else ():
        count = int(1e7 * given.scale)
        if not (path := given.folder / f"table-{count}.h5ad").exists():
            write_table(path, count)
        compare(f"{count:,} rows, {title}", ["h5nc", "pandas"], path, {"path": "/obs", **settings}, given.repeats)


if __name__ == "__main__":
    main()
