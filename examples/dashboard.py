"""Panel's widgets drive the viewer, and a text follows it:  panel serve examples/dashboard.py"""

from pathlib import Path

import panel as pn

from explorer.hosts.demo import write_demo
from explorer.ui.viewer import ArrayViewer

REGIONS = {"World": None, "Europe": (-15.0, 40.0, 35.0, 70.0), "Australia": (110.0, 160.0, -45.0, -10.0)}

climate, _ = write_demo(Path(__file__).parent / "data")
viewer = ArrayViewer(climate, path="/t2m", height=560)

variable = pn.widgets.Select.from_param(viewer.param.path, name="Variable", options=["/t2m", "/u10", "/v10"])
step = pn.widgets.IntSlider.from_param(viewer.param.position, name="Step")
region = pn.widgets.Select(name="Region", options=list(REGIONS))
pn.bind(lambda name: viewer.param.update(zoom=REGIONS[name]), region, watch=True)


def describe(cells):
    return f"The greatest of {cells.size:,} cells is {float(cells.max()):.2f} {cells.attrs.get('units', '')}"


summary = pn.pane.Str(pn.bind(describe, viewer.param.selection))
pn.Column(pn.Row(variable, step, region), viewer, summary, sizing_mode="stretch_width").servable()
