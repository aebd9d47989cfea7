"""Times the app in Chromium, beside hvPlot under `panel serve`.

    python -m benchmarks.viewer [FOLDER] [--jobs step play panes slices first memory maps tree]

"play" includes "step". Both need the `bench` extra. "memory" is for folders of different `--scale`.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import h5py
import netCDF4
import numpy as np
import psutil
from playwright.sync_api import expect

from benchmarks.files import parser_for, path_of
from tests.helpers.browsing import Explorer, chromium, link, served

FILES = ("reanalysis.nc", "model.nc", "mosaic.nc", "detector.h5", "trace.h5", "wide.h5", "many.nc")
STEPS = 21
CHUNKINGS = {"contiguous": None, "frames": (1, 512, 512), "cubes": (64, 64, 64)}

HVPLOT_APP = """
import sys, hdf5plugin, hvplot.xarray, panel as pn, xarray as xr
if sys.argv[1].endswith(".nc"):
    data, axes = xr.open_dataset(sys.argv[1])["t2m"], {"x": "lon", "y": "lat"}
else:
    data = xr.open_dataset(sys.argv[1], group="entry/data", engine="h5netcdf", phony_dims="sort")["data"]
    data, axes = data.assign_coords({dim: range(data.sizes[dim]) for dim in data.dims}), dict(zip("yx", data.dims[1:]))
pn.panel(data.hvplot.image(**axes, rasterize=True, width=800, height=450)).servable()
"""

# The same probe serves both apps: it watches a line of pixels through the middle of the largest canvases.
PROBE = """
window.canvases = (root = document) =>
    [...root.querySelectorAll("*")].flatMap((each) =>
        each.shadowRoot ? canvases(each.shadowRoot) : each.tagName === "CANVAS" ? [each] : []);
window.middle = (canvas) =>
    canvas.getContext("2d")?.getImageData(canvas.width * 0.3, canvas.height * 0.45, canvas.width * 0.4, 1).data ?? [];
window.watchPixels = () => {
    const watched = canvases().filter((each) => each.width > 300 && each.height > 100);
    const look = () => watched.map((each) => middle(each).reduce((hash, value) => (hash * 31 + value) | 0, 0));
    let last = look();
    window.changes = [];
    window.changedAt = new Map();
    window.allChanged = (count) => changedAt.size >= count && [...changedAt.values()][count - 1] - pressed;
    const tick = () => {
        const now = look();
        const changed = watched.filter((each, at) => now[at] !== last[at]);
        if (changed.length) changes.push(performance.now());
        for (const each of changed) if (!changedAt.has(each)) changedAt.set(each, performance.now());
        last = now;
        setTimeout(tick, 3);
    };
    tick();
    for (const name of ["keydown", "pointerup"])
        addEventListener(name, (event) => (window.pressed = event.timeStamp), true);
};
window.painted = () => canvases().some((each) => {
    if (each.width < 300 || each.height < 100) return false;
    const { data } = each.getContext("2d").getImageData(100, 20, each.width - 220, each.height - 90);
    for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 100 && Math.abs(data[at] - data[at + 2]) > 40) return true;
    return false;
});
"""


@contextmanager
def new_page(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.add_init_script(PROBE)
        yield context.new_page()


@contextmanager
def hvplot_served(path):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as spare:
        port, script = spare.getsockname()[1], Path(folder, "peer.py")
        spare.close()
        script.write_text(HVPLOT_APP)
        command = [sys.executable, "-m", "panel", "serve", script, "--address", "127.0.0.1", "--port", str(port)]
        command += ["--allow-websocket-origin", f"127.0.0.1:{port}", "--args", path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                next(line for line in process.stdout if "Starting Bokeh server with process" in line)
                yield f"http://127.0.0.1:{port}/peer"
            finally:
                process.kill()


def open_picture(page, url):
    page.goto(url, timeout=120_000)
    page.wait_for_function("painted()", timeout=120_000)
    page.wait_for_timeout(2500)
    page.evaluate("watchPixels()")


def step_ms(browser, url, panes=1):
    """From an arrow key on the slider to changed pixels in every pane: the median, with a rest between presses."""
    with new_page(browser) as page:
        open_picture(page, url)
        page.get_by_role("slider").first.focus()
        times = []
        for _ in range(STEPS):
            page.evaluate("changes.length = 0; changedAt.clear()")
            page.keyboard.press("ArrowRight")
            page.wait_for_timeout(450)
            times.append(page.wait_for_function(f"allChanged({panes})").json_value())
        return statistics.median(times)


def play_rate(browser, url):
    with new_page(browser) as page:
        open_picture(page, url)
        page.get_by_label("Frames a second").select_option(label="60 fps")
        page.get_by_label("Play along").click()
        page.wait_for_timeout(3000)
        return page.evaluate("changes.length") / 3


def steps(browser, folder, playing):
    for name in ("reanalysis.nc", "detector.h5") if playing else ("reanalysis.nc",):
        with hvplot_served(path_of(folder, name)) as url:
            theirs = step_ms(browser, url)
        with served(path_of(folder, name)) as (url, _):
            ours = step_ms(browser, url)
        print(f"step  {name:14} ours {ours:5.0f} ms   hvPlot {theirs:5.0f} ms   {theirs / ours:.1f} times")
        if playing:
            with served(path_of(folder, name)) as (url, _):
                rate = play_rate(browser, url)
            peer = 1000 / theirs
            print(f"play  {name:14} ours {rate:5.1f} fps  hvPlot {peer:5.1f} fps  {rate / peer:.1f} times")


def first_pictures(browser, folder):
    """From asking for the page to its first picture, on a running server that has not seen the file."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in FILES:
            Path(scratch, name).symlink_to(path_of(folder, name).resolve())
        for name in ("warm.nc", "tiny.nc"):
            write_grid(Path(scratch, name), 18, 36, curvilinear=False)
        times, memory = {name: [] for name in ("tiny.nc", *FILES)}, {}
        for name in [*times] * 3:
            with served(scratch, "--root", Path(scratch).anchor) as (url, process), new_page(browser) as page:
                page.goto(f"{url}&file=warm.nc")
                page.wait_for_function("painted()")
                page.goto("about:blank")
                page.goto(f"{url}&file={name}", wait_until="commit")
                times[name].append(page.wait_for_function("painted() && performance.now()", polling=25).json_value())
                Explorer(page).settle()
                memory[name] = server_megabytes(process)
    for name, each in times.items():
        ratio = statistics.median(each) / statistics.median(times["tiny.nc"])
        print(f"first {name:14} {statistics.median(each):5.0f} ms   {ratio:.2f} of tiny   {memory[name]:4.0f} MB")


def server_megabytes(process):
    parent = psutil.Process(process.pid)
    return sum(each.memory_info().rss for each in (parent, *parent.children())) / 1e6


def peak_memory(browser, folder):
    """The server's peak over a first picture, a play, a cell's series and the statistics of the whole variable."""
    for name in ("reanalysis.nc", "detector.h5", "trace.h5"):
        path, environment = path_of(folder, name), os.environ | {"H5NC_DISK_CACHE_MB": "0"}
        with served(path, env=environment) as (url, process), new_page(browser) as page:
            samples, sampling = [], threading.Event()

            def sample(process=process, samples=samples, ended=sampling):
                while not ended.wait(0.05):
                    with suppress(psutil.Error):
                        samples.append(server_megabytes(process))

            threading.Thread(target=sample, daemon=True).start()
            page.goto(url)
            app = Explorer(page).wait_for_picture()
            first = max(samples)
            if app.get_by_role("slider").count():
                app.get_by_label("Frames a second").select_option(label="60 fps")
                app.get_by_label("Play along").click()
                page.wait_for_timeout(5000)
                app.get_by_label("Play along").click()
                app.holder().click()
                expect(app.locator(".detail .raster")).to_be_visible(timeout=300_000)
            before = app.settle().locator(".summary dl").text_content()
            app.get_by_label("Statistics of").select_option(label="Whole variable")
            if app.get_by_role("slider").count():
                expect(app.locator(".summary dl")).not_to_have_text(before, timeout=300_000)
            sampling.set()
        size = path.stat().st_size / 1e6
        print(f"memory {name:14} {size:5.0f} MB on disk   first picture {first:4.0f} MB   peak {max(samples):4.0f} MB")


def write_grid(path, rows, columns, curvilinear):
    with netCDF4.Dataset(path, "w") as file:
        for name, length in (("time", STEPS + 3), ("y", rows), ("x", columns)):
            file.createDimension(name, length)
        lon, lat = np.meshgrid(np.linspace(0, 359, columns), np.linspace(-80, 80, rows))
        places = {"lon": lon + 8 * np.sin(lat / 30), "lat": lat} if curvilinear else {"x": lon[0], "y": lat[:, 0]}
        for (name, values), side in zip(places.items(), ("east", "north"), strict=True):
            file.createVariable(name, "f4", ("y", "x") if curvilinear else (name,))[:] = values
            file[name].units = f"degrees_{side}"
        variable = file.createVariable(
            "v", "f4", ("time", "y", "x"), zlib=True, complevel=1, chunksizes=(1, rows, columns)
        )
        variable.coordinates = " ".join(places)
        for step in range(STEPS + 3):
            variable[step] = np.sin((lon + 9 * step) / 20) * np.cos(lat / 25)


def maps(browser):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("plain.nc", "curvilinear.nc"):
            write_grid(Path(scratch, name), 721, 1440, name != "plain.nc")
        with served(scratch) as (url, _):
            cases = [
                ("plain.nc", None),
                ("plain.nc", "robinson"),
                ("plain.nc", "orthographic"),
                ("curvilinear.nc", None),
            ]
            times = [
                step_ms(
                    browser,
                    f"{url}&{urlencode({'file': name, 'view': json.dumps({'v': 1, 'projection': projection})})}",
                )
                for name, projection in cases
            ]
    for (name, projection), each in zip(cases, times, strict=True):
        print(f"maps  {name:14} {projection or 'plate carrée':13} {each:4.0f} ms   {each / times[0]:.2f} of plain")


def panes(browser):
    """A step with one pane and with four, each on its own file, until the last of them has changed."""
    with tempfile.TemporaryDirectory() as scratch:
        write_grid(first := Path(scratch, "0.nc"), 721, 1440, curvilinear=False)
        others = [{"file": shutil.copy(first, Path(scratch, f"{number}.nc")).name} for number in (1, 2, 3)]
        times = []
        for further in ([], others):
            with served(scratch) as (url, _):
                times.append(step_ms(browser, f"{url}&{link(first.name, panes=further)}", 1 + len(further)))
    print(f"panes one {times[0]:4.0f} ms   four {times[1]:4.0f} ms   {times[1] / times[0]:.2f} times")


def step_and_click_ms(browser, image_url, slices_url):
    """Medians from an arrow key on the image's slider, and from a click on the main plane, to changed pixels.

    They take turns, so that other load slows both alike. No click is at a place that has been drawn before.
    """

    def timed(page, act):
        page.wait_for_timeout(450)
        page.evaluate("changes.length = 0; changedAt.clear()")
        act()
        return page.wait_for_function("allChanged(1)").json_value()

    with new_page(browser) as image, new_page(browser) as planes:
        open_picture(image, image_url)
        open_picture(planes, slices_url)
        image.get_by_role("slider").first.focus()
        times = []
        for x, y in np.random.default_rng(0).permutation(np.arange(20, 490))[: 2 * STEPS].reshape(-1, 2).tolist():
            planes.mouse.move(*Explorer(planes).screen(x, y))
            planes.mouse.down()
            times.append((timed(image, lambda: image.keyboard.press("ArrowRight")), timed(planes, planes.mouse.up)))
        return np.median(times, axis=0)


def slices(browser, layouts=CHUNKINGS):
    """A move of the cross-hair beside a slider step of the image, in a volume of bytes, which fits the usual cache."""
    side = np.arange(512, dtype="f4")
    values = np.stack([128 + 120 * np.sin(z / 9 + side[:, None] / 13 + side / 17) for z in side]).astype("u1")
    for layout, chunks in layouts.items():
        with tempfile.TemporaryDirectory() as scratch:
            with h5py.File(Path(scratch, "volume.h5"), "w") as file:
                file.create_dataset("v", data=values, chunks=chunks, compression=1 if chunks else None)
            with served(scratch) as (url, _):
                urls = (f"{url}&{link('volume.h5', kind=kind)}" for kind in ("image", "slices"))
                step, move = step_and_click_ms(browser, *urls)
        print(f"slices {layout:10} step {step:4.0f} ms   cross-hair {move:4.0f} ms   {move / step:.2f} times")


def tree(browser):
    """From a click on a group to its first rows."""
    with tempfile.TemporaryDirectory() as scratch:
        with h5py.File(Path(scratch, "f.h5"), "w") as file:
            file.attrs["default"], file["picture"] = "picture", np.eye(9)
            for count in (5, 50_000):
                for number in range(count):
                    file[f"group {count}/{number:06}"] = np.zeros(8)
        for count in (5, 50_000):
            with served(scratch) as (url, _), new_page(browser) as page:
                page.goto(url)
                app = Explorer(page).wait_for_picture()
                rows = app.get_by_role("tree", name="Contents").element_handle()
                page.wait_for_timeout(1000)
                started = time.perf_counter()
                app.item(f"/group {count}").dispatch_event("mousedown")
                page.wait_for_function("(tree) => tree.textContent.includes('000004')", arg=rows, polling=1)
                print(f"tree  {count:6} children {1000 * (time.perf_counter() - started):4.0f} ms")


if __name__ == "__main__":
    parser, jobs = parser_for(__doc__), ("step", "play", "panes", "slices", "first", "memory", "maps", "tree")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    options = parser.parse_args()
    folder, parts = options.folder, options.jobs
    with chromium() as browser:
        if {"step", "play"} & set(parts):
            steps(browser, folder, "play" in parts)
        if "panes" in parts:
            panes(browser)
        if "slices" in parts:
            slices(browser)
        if "first" in parts:
            first_pictures(browser, folder)
        if "memory" in parts:
            peak_memory(browser, folder)
        if "maps" in parts:
            maps(browser)
        if "tree" in parts:
            tree(browser)
