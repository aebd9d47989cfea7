"""Writes the pictures in docs/images from the demo files: python -m tools.make_gallery"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
from PIL import Image
from scipy import sparse

from explorer.hosts.demo import write_demo
from tests.helpers import column_files, grids, laboratory_files, model_files, point_files, radar_files, table_files
from tests.helpers.browsing import Explorer, chromium, link, served, watched_page

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FIGURES = {
    "winds": ("climate.nc", {"projection": "robinson", "arrows": ["/u10", "/v10"], "cmap": "thermal"}),
    "globe": ("climate.nc", {"projection": "orthographic", "centre": [-30, 45], "contours": "/t2m", "cmap": "thermal"}),
    "seasons": ("climate.nc", {"kind": "image", "x": 0, "y": 1, "reduce": [2]}),
    "rings": ("detector.nxs", {"cmap": "inferno"}),
    "peaks": ("detector.nxs", {"kind": "line", "index": [0, 270, 0], "x": 2}),
    "spread": ("climate.nc", {"projection": "north polar", "reduce": [0], "reduction": "std", "cmap": "magma"}),
    "ppi": ("radar.h5", {}),
    "rhi": ("radar.nc", {"kind": "section", "zoom": [0, 40, 0, 14]}),
    "wrf": ("wrfout.nc", {"path": "/T", "arrows": ["/U", "/V"]}),
    "roms": ("roms.nc", {"path": "temp.where(mask_rho != 0)", "arrows": ["/u", "/v"], "cmap": "thermal"}),
    "profiles": ("casts.nc", {"path": "/temp", "kind": "profile", "y": 0}),
    "section": ("ridge.nc", {"path": "/theta", "kind": "section", "route": [[170, -4], [-168, 5]], "cmap": "thermal"}),
    "slices": ("tomogram.nc", {"kind": "slices", "index": [33, 51, 103], "cmap": "magma"}),
    "channels": ("recording.nwb", {}),
    "triangles": ("mesh.nc", {"path": "/t", "projection": "orthographic", "cmap": "thermal"}),
    "cells": ("cells.h5ad", {}),
    "scatter": ("water.nc", {"path": "/temp", "against": "salt", "colour_by": "depth", "sliders": [], "scale": "log"}),
    "embedding": ("types.h5ad", {"path": "/obsm/X_umap", "colour_by": "obs/cell_type"}),
    "mixed": ("climate.nc", {"channels": ["t2m", "u10", "v10"]}),
}
PAPER = {
    "lambert": "--select lat=25:70,lon=-15:45 --projection lambert --levels 12 --filled --cmap thermal --borders"
    " --contours t2m --contour-labels --title 'Surface air in January'",
    "mollweide": "--projection mollweide --levels 250,260,270,280,290,295 --filled --cmap thermal --arrows u10 v10"
    " --title 'Surface air and wind'",
}
PANES = [
    {"path": "hypot(u10, v10)", "projection": "orthographic", "centre": [120, -5], "cmap": "magma"},
    {"path": "t2m.anomaly('time.month')"},
    {"path": "/t2m", "kind": "image", "x": 2, "y": 0, "index": [0, 60, 0]},
]


def shrink(path):
    Image.open(path).convert("RGB").quantize(255, dither=Image.Dither.NONE).save(path, optimize=True)


def write_storms(folder):
    """A made-up band of rain in ODIM, and a made-up tower of cloud in CfRadial."""
    slant, turn = radar_files.RANGES / 1000, np.radians(np.arange(240) * 1.5)[:, None]
    x, y = slant * np.sin(turn), slant * np.cos(turn)
    band = 45 + 5 * np.sin(x / 7) * np.cos(y / 5) - ((y - 25 - x / 2 - 8 * np.sin(x / 20)) / 4) ** 2 - (x / 14) ** 2
    with h5py.File(radar_files.odim(Path(folder, "radar.h5"), [(0.5, 240)]), "a") as file:
        file["dataset1/data2/data"][...] = np.where(band > 0, 2 * (band + 32), 11)
    with netCDF4.Dataset(radar_files.cfradial(Path(folder, "radar.nc")), "a") as file:
        file["elevation"][72:] = tilt = 0.5 + np.arange(34)
        x, z = slant * np.cos(np.radians(tilt[:, None])), slant * np.sin(np.radians(tilt[:, None]))
        file["DBZ"][72:] = np.ma.masked_less(55 - ((x - 22 - z / 3) / (1 + z / 9)) ** 2 - (z / 1.7) ** 2, 0)


def write_coast(folder):
    """A made-up current in ROMS, which ends at the land."""
    with netCDF4.Dataset(model_files.roms_history(Path(folder, "roms.nc")), "a") as file:
        file["temp"].setncatts({"long_name": "temperature", "units": "Celsius"})
        file["u"].units = file["v"].units = "m s-1"
        file["u"][..., np.flatnonzero(file["mask_rho"][0, 1:] == 0)] = np.ma.masked


def write_recording(folder):
    """A made-up wave that travels along a probe."""
    delays = np.arange(3000)[:, None] / 120 - np.arange(32) / 5
    counts, attrs = (400 * np.sin(delays) * np.hanning(32)).astype("i2"), {"conversion": 2e-7, "unit": "volts"}
    laboratory_files.nwb(Path(folder, "recording.nwb"), counts, attrs, rate=1000.0, electrodes=np.arange(32))


def write_cells(folder):
    """Made-up counts, in which each of five types of cell has genes of its own."""
    is_marker = np.arange(150)[:, None] // 30 == np.arange(100) // 12
    counts = np.random.default_rng(0).poisson(np.where(is_marker, 3, 0.2))
    table_files.anndata(Path(folder, "cells.h5ad"), sparse.csr_array(counts))


def write_mesh(folder):
    """Made-up temperatures on a globe of triangles."""
    *nodes, table, centres = grids.sphere_of_triangles(500)
    lon, lat = np.radians(centres)
    values = 255 + np.cos(lat) * (42 + 8 * np.sin(4 * lon + 5 * lat))
    variables = {"t": ("ncells", values, {"long_name": "temperature", "units": "K", "coordinates": "clon clat"})}
    for name, middles, corners, units in zip(("clon", "clat"), centres, nodes, (grids.EAST, grids.NORTH), strict=True):
        variables[name] = "ncells", middles, units | {"bounds": f"{name}_vertices"}
        variables[f"{name}_vertices"] = "ncells nv", corners[table], {}
    grids.write_variables(Path(folder, "mesh.nc"), variables)


def write_columns(folder):
    """Made-up casts from winter to summer, waves in the lee of a ridge, and a shell with a bead in it."""
    depth, days = np.linspace(0, 1, 40) ** 2 * 400, np.arange(0.0, 200, 10)[:, None]
    temp = 6 + (8 + 5 * np.sin(days / 127)) / (1 + np.exp((depth - 130 + days / 3) / 25)) - depth / 300
    casts = {
        "time": ("time", days.ravel(), {"units": "days since 2020-02-01"}),
        "depth": ("depth", depth, {"units": "m", "positive": "down"}),
        "temp": ("time depth", temp, {"units": "degC", "long_name": "sea temperature"}),
    }
    grids.write_variables(Path(folder, "casts.nc"), casts)
    lon, lat, level = np.arange(165, 195, 0.2), np.arange(-8, 8, 0.2), np.linspace(0.02, 1, 40) ** 2 * 9000
    ridge, share = 2500 * np.exp(-(((lon - 178) / 2.5) ** 2) - (lat[:, None] / 9) ** 2), 1 - level / 9000
    height = level[:, None, None] + share[:, None, None] * ridge
    theta = 288 + height / 250 + 3 * np.sin(lon - 178 + height / 1500) * np.exp(-(((lon - 182) / 6) ** 2))
    formula = {"standard_name": "atmosphere_hybrid_height_coordinate", "formula_terms": "a: lev b: b orog: orog"}
    model = {
        "lon": ("lon", lon, {"units": "degrees_east"}),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lev": ("lev", level, {"units": "m", "positive": "up", **formula}),
        "b": ("lev", share, {}),
        "orog": ("lat lon", ridge, {"units": "m"}),
        "theta": ("lev lat lon", theta, {"units": "K", "long_name": "potential temperature"}),
    }
    grids.write_variables(Path(folder, "ridge.nc"), model)
    z, y, x = np.ogrid[-1:1:60j, -1:1:128j, -1:1:160j]
    shell = np.exp(-(((np.sqrt(x**2 + y**2 + z**2) - 0.8) / 0.06) ** 2))
    density = shell + 1.5 * np.exp(-((x - 0.3) ** 2 + (y + 0.2) ** 2 + (z - 0.1) ** 2) / 0.03)
    positions = np.arange(60) * 0.8, np.arange(128) * 0.5, np.arange(160) * 0.75
    column_files.write_tomogram(Path(folder, "tomogram.nc"), density, positions, ["µm"] * 3)


with tempfile.TemporaryDirectory() as folder:
    write_columns(folder)
    write_demo(folder)
    write_storms(folder)
    write_recording(folder)
    write_cells(folder)
    point_files.ocean(Path(folder, "water.nc"))
    point_files.cells(Path(folder, "types.h5ad"))
    write_mesh(folder)
    model_files.wrfout(Path(folder, "wrfout.nc"))
    write_coast(folder)
    for name, (file, view) in FIGURES.items():
        output = IMAGES / f"{name}.png"
        options = ["--view", json.dumps({"v": 1, **view}), "--size", "420x260", "-o", output, "--force"]
        subprocess.run([sys.executable, "-m", "explorer", "plot", Path(folder, file), *options], check=True)
        Image.open(output).reduce(2).save(output)
        shrink(output)
    for name, options in PAPER.items():
        output = IMAGES / f"{name}.png"
        words = [*shlex.split(options), "--size", "89x62mm", "--dpi", "200", "-o", output, "--force"]
        subprocess.run(
            [sys.executable, "-m", "explorer", "plot", Path(folder, "climate.nc"), "t2m", *words], check=True
        )
        shrink(output)
    for name in (
        "casts.nc",
        "ridge.nc",
        "tomogram.nc",
        "types.h5ad",
        "water.nc",
        "cells.h5ad",
        "mesh.nc",
        "recording.nwb",
        "radar.h5",
        "radar.nc",
    ):  # The page's picture lists the demo files alone.
        Path(folder, name).unlink()
    with served(folder) as (url, _), chromium() as browser, watched_page(browser) as page:
        page.goto(url)
        app = Explorer(page).wait_for_picture()
        for place in ((10, 48), (135, -25)):
            app.click(*place)
            app.settle()
        app.hover(-40, 35)
        page.wait_for_timeout(2000)
        page.screenshot(path=IMAGES / "app.png")
        page.goto(f"{url}&{link('climate.nc', index=[5, 0, 0], zoom=[60, 179, -45, 30], panes=PANES)}")
        app.wait_for_picture().hover(135, -10)
        page.wait_for_timeout(2000)
        page.screenshot(path=IMAGES / "panes.png")
        shrink(IMAGES / "panes.png")
        settings = {"projection": "robinson", "levels": 12, "filled": True, "cmap": "thermal", "figure_size": "double"}
        page.goto(f"{url}&{link('climate.nc', **settings)}")
        app.wait_for_picture().menu("Share")
        app.get_by_label("Make a figure").click()
        app.get_by_alt_text("Preview of the figure").wait_for()
        app.get_by_role("dialog", name="Figure").screenshot(path=IMAGES / "figure-sheet.png")
        shrink(IMAGES / "figure-sheet.png")
