"""Writes the pictures in docs/images from the demo files: python -m tools.make_gallery"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from explorer.hosts.demo import write_demo
from tests.helpers.browsing import Explorer, chromium, served, watched_page

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FIGURES = {
    "winds": ("climate.nc", {"projection": "robinson", "arrows": ["/u10", "/v10"], "cmap": "thermal"}),
    "globe": ("climate.nc", {"projection": "orthographic", "centre": [-30, 45], "contours": "/t2m", "cmap": "thermal"}),
    "seasons": ("climate.nc", {"kind": "image", "x": 0, "y": 1, "reduce": [2]}),
    "rings": ("detector.nxs", {"cmap": "inferno"}),
    "peaks": ("detector.nxs", {"kind": "line", "index": [0, 270, 0], "x": 2}),
    "spread": ("climate.nc", {"projection": "north polar", "reduce": [0], "reduction": "std", "cmap": "magma"}),
}


def shrink(path):
    Image.open(path).convert("RGB").quantize(255, dither=Image.Dither.NONE).save(path, optimize=True)


with tempfile.TemporaryDirectory() as folder:
    write_demo(folder)
    for name, (file, view) in FIGURES.items():
        output = IMAGES / f"{name}.png"
        options = ["--view", json.dumps({"v": 1, **view}), "--size", "420x260", "-o", output, "--force"]
        subprocess.run([sys.executable, "-m", "explorer", "plot", Path(folder, file), *options], check=True)
        Image.open(output).reduce(2).save(output)
        shrink(output)
    with served(folder) as (url, _), chromium() as browser, watched_page(browser) as page:
        page.goto(url)
        app = Explorer(page).wait_for_picture()
        for place in ((10, 48), (135, -25)):
            app.click(*place)
            app.settle()
        app.hover(-40, 35)
        page.wait_for_timeout(2000)
        page.screenshot(path=IMAGES / "app.png")
