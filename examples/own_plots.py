"""A variable among your own HoloViews elements:  panel serve examples/own_plots.py"""

from pathlib import Path

import holoviews as hv
import panel as pn

import explorer
from explorer.hosts.demo import write_demo

hv.extension("bokeh")
climate, _ = write_demo(Path(__file__).parent / "data")
celsius = explorer.open(climate)["t2m"].to_units("degC")

cities = hv.Points([(2.35, 48.86), (139.7, 35.7), (151.2, -33.9)]).opts(color="black", size=8)
world = celsius.to_holoviews().opts(cmap="RdBu_r", clim=(-30, 30)) * cities
paris = celsius.sel(lat=49, lon=2).to_holoviews().opts(height=220) * hv.HLine(0).opts(color="grey")

pn.panel((world + paris).cols(1)).servable()
