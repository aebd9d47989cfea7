"""A double-click in JupyterLab beside jupyterlab-h5web, and a slider's step in each host.

    python -m benchmarks.jupyter [FOLDER] [--h5web PYTHON] [--jobs open step] [--repeats 3]

PYTHON is that of another environment, which has jupyterlab and jupyterlab-h5web.
Each double-click opens a fresh copy of reanalysis.nc, and each time is a median.
"""

import base64
import io
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.files import parser_for, path_of
from tests.helpers.browsing import Explorer, chromium, served
from tests.helpers.lab import Lab, running_lab

VIEWPORT = {"width": 1600, "height": 1000}
PAUSE_S, LATER_OPENS, STEPS = 3, 3, 20

# Notes the time of a double-click. H5Web opens on the file's attributes, so its variable is clicked as it appears.
WATCH = """() => addEventListener("dblclick", ({ timeStamp }) => {
    window.clickedAt = (performance.timeOrigin + timeStamp) / 1000;
    const choose = () => {
        const items = [...document.querySelectorAll("#jp-main-dock-panel [role=treeitem]")];
        const variable = items.find((each) => each.textContent === "t2m");
        if (variable?.ariaSelected === "false") variable.click();
        if (variable?.ariaSelected !== "true" && !document.querySelector(".h5nc-Panel")) requestAnimationFrame(choose);
    };
    choose();
}, true)"""
# From a key's press to the animation frame after a row of pixels through the plot has changed.
STEP = """(holder) => {
    const canvas = holder.querySelector(".raster");
    const row = () => canvas.getContext("2d").getImageData(0, canvas.height / 2, canvas.width, 1).data.join();
    const frame = () => new Promise(requestAnimationFrame);
    const before = row();
    holder.took = new Promise((resolve) => addEventListener("keydown", async ({ timeStamp }) => {
        while (row() === before) await frame();
        await frame();
        resolve(performance.now() - timeStamp);
    }, { capture: true, once: true }));
}"""


def has_picture(jpeg):
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(jpeg))).convert("RGB")).astype(int)
    return (np.ptp(pixels, axis=2) > 40).mean() > 0.07


def open_time(lab, name):
    """Seconds from the double-click to the first of Chromium's own frames that has a picture."""
    page, frames = lab.page, []
    devtools = page.context.new_cdp_session(page)

    def note(frame):
        devtools.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})
        if has_picture(frame["data"]):
            frames.append(frame["metadata"]["timestamp"])

    devtools.on("Page.screencastFrame", note)
    devtools.send("Page.startScreencast", {"format": "jpeg", "maxWidth": 200, "maxHeight": 200})
    lab.file(name).dblclick()
    deadline = time.monotonic() + 30
    while not frames:
        if time.monotonic() > deadline:
            sys.exit(f"{name} showed no picture")
        page.wait_for_timeout(100)
    devtools.send("Page.stopScreencast")
    lab.command("application:close")
    page.wait_for_timeout(700)
    return frames[0] - page.evaluate("clickedAt")


def open_times(python, root, pause_s, count):
    with running_lab(root, python=python) as server, chromium() as browser:
        lab = Lab(browser.new_page(viewport=VIEWPORT), server).visit()
        lab.page.evaluate(WATCH)
        lab.page.wait_for_timeout(1000 * pause_s)
        return [open_time(lab, f"{number}.nc") for number in range(count)]


def opening(root, h5web, repeats):
    tools = {"h5nc": sys.executable, **({"H5Web": h5web} if h5web else {})}
    titles = ("First double-click, as soon as Lab is up", f"First double-click, {PAUSE_S} s later", "Later ones")
    times = {title: {tool: [] for tool in tools} for title in titles}
    for _, (tool, python) in itertools.product(range(repeats), tools.items()):
        times[titles[0]][tool] += open_times(python, root, 0, 1)
        first, *later = open_times(python, root, PAUSE_S, 1 + LATER_OPENS)
        times[titles[1]][tool].append(first)
        times[titles[2]][tool] += later
    for title, each in times.items():
        medians = {tool: statistics.median(each[tool]) for tool in tools}
        ratio = f": {medians['h5nc'] / medians['H5Web']:.2f} of its time" if h5web else ""
        print(f"{title}: {', '.join(f'{tool} {seconds:.2f} s' for tool, seconds in medians.items())}{ratio}")


def step_time(app):
    app.wait_for_picture().get_by_role("slider").first.focus()
    times = []
    for _ in range(STEPS):
        app.holder().evaluate(STEP)
        app.page.keyboard.press("ArrowRight")
        times.append(app.holder().evaluate("(holder) => holder.took"))
        app.page.wait_for_timeout(150)
    plot = app.plot()
    return statistics.median(times), f"{plot['width']:.0f} × {plot['height']:.0f} pixels"


def stepping(root):
    with chromium() as browser:
        with served(root / "0.nc") as (url, _):
            page = browser.new_page(viewport={"width": 1250, "height": 900})  # The room that a tab of Lab has.
            page.goto(url)
            times = {"standalone": step_time(Explorer(page))}
            page.close()
        with running_lab(root) as server:
            lab = Lab(browser.new_page(viewport=VIEWPORT), server).visit()
            times["Lab"] = step_time(lab.double_click("0.nc"))
            lab.notebook("steps.ipynb", "import explorer\nexplorer.explore('0.nc')")
            times["notebook"] = step_time(lab.shown_by(0))
    for host, (ms, size) in times.items():
        print(f"A slider's step, {host}: {ms:.0f} ms, {ms / times['standalone'][0]:.2f} of standalone ({size})")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--h5web", metavar="PYTHON")
    parser.add_argument("--jobs", nargs="+", choices=("open", "step"), default=("open", "step"))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(1 + LATER_OPENS):
            shutil.copyfile(path_of(arguments.folder, "reanalysis.nc"), Path(folder, f"{number}.nc"))
        if "open" in arguments.jobs:
            opening(Path(folder), arguments.h5web, arguments.repeats)
        if "step" in arguments.jobs:
            stepping(Path(folder))


if __name__ == "__main__":
    main()
