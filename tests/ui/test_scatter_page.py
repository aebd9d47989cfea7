"""Scatters, mixed colours and sorted tables in the browser, with numbers from NumPy and pandas."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

from tests.helpers import point_files
from tests.helpers.browsing import Explorer, link, served


@pytest.mark.slow
def test_scatters_colours_and_tables(page, tmp_path):
    data = xr.load_dataset(point_files.ocean(tmp_path / "ocean.nc"))
    path, umap, kinds = point_files.cells(tmp_path / "cells.h5ad")
    with served(tmp_path) as (url, _):
        page.goto(f"{url}&{link('ocean.nc', path='/temp')}")
        app = Explorer(page).wait_for_picture()
        expect(app.get_by_label("Scatter", exact=True)).to_have_count(0)
        app.menu("More")
        app.pick("Scatter against", "salt")
        app.pick("Points of", "all cells")
        page.keyboard.press("Escape")
        expect(app.viewer).to_contain_text(f"{int(data.temp.count()):,} points")
        app.pick("Colour by", "depth")
        app.drag("Drag to zoom", (34.1, 8), (34.4, 11))
        plot, (temp, salt) = app.plot(), xr.broadcast(data.temp, data.salt)
        inside = (salt >= plot["x"][0]) & (salt <= plot["x"][1]) & (temp >= plot["y"][0]) & (temp <= plot["y"][1])
        expect(app.viewer).to_contain_text(f"{int(inside.sum()):,} points")

        page.goto(f"{url}&{link('ocean.nc', path='/temp')}")
        app.wait_for_picture().menu("More")
        app.pick("Colour image from", "three of depth")
        page.keyboard.press("Escape")
        app.pick("Red", "5.0")
        bands = data.temp[0, [0, 6, 0]].values
        low, high = np.nanpercentile(bands, [2, 98], axis=(1, 2))
        expected = ((bands[:, 20, 10] - low) / (high - low)).clip(0, 1) * 255
        np.testing.assert_allclose(app.colour_at(data.lon.values[10], data.lat.values[20]), expected, atol=1)
        expect(app.hover(data.lon.values[10], data.lat.values[20])).to_contain_text("[0, :, 20, 10]")

        page.goto(f"{url}&{link('cells.h5ad', path='/obsm/X_umap')}")
        app.wait_for_picture().pick("Colour by", "cell_type")
        last = umap[:, 0].argmax()
        expect(app.hover(*umap[last].tolist())).to_contain_text(f"cell_type {kinds[last]}")
        page.set_viewport_size({"width": 500, "height": 400})
        page.emulate_media(color_scheme="dark")
        page.goto(f"{url}&{link('cells.h5ad', path='/obs')}")
        with h5py.File(path) as file:
            table = pd.DataFrame({"kind": kinds, "counts": file["obs/counts"][...]})
        app.viewer.get_by_label("Sort by counts").focus()
        for order in ("ascending", "descending"):
            page.keyboard.press("Enter")
            expect(app.viewer.locator("th[aria-sort]")).to_have_attribute("aria-sort", order)
        app.viewer.get_by_role("button", name="Filter", exact=True).click()
        app.get_by_label("Filter cell_type").fill("T cell")
        page.keyboard.press("Enter")
        rows = table[table["kind"] == "T cell"].sort_values("counts", ascending=False, kind="stable")
        expect(app.viewer).to_contain_text(f"{len(rows)} of 1,500 rows match")
        expect(app.viewer.locator("tbody th")).to_have_text(list(map(str, rows.index[:100])))
