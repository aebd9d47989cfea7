"""Every node of every public file can be selected in the app."""

import math

import pytest

from explorer.store.tree import walk
from explorer.ui.components.page import Page
from explorer.views.picture import Picture
from tests.helpers.drawing import frame_of
from tests.helpers.public_files import SHARED

FILES = sorted(str(path.relative_to(SHARED)) for path in SHARED.glob("corpus/*/*")) or ["absent"]


@pytest.mark.parametrize("name", FILES)
def test_every_node_can_be_selected(shared, caplog, name):
    page = Page(shared / name)
    session, seen = page.session, set()
    session.pane.resize(160, 120, 1)
    session.worker.wait("frame")
    for node in walk(session.pane.response.snapshot):
        # Of a run of like nodes, one stands for all.
        likeness = (
            node.kind,
            node.problem,
            getattr(node, "shape", 0),
            getattr(node, "type_name", 0),
            tuple(node.attrs),
        )
        storage = getattr(node, "storage", None)
        if (likeness := (*likeness, storage and (storage.filters, storage.layout))) in seen:
            continue
        seen.add(likeness)
        session.pane.select(node.path)
        session.worker.wait("frame", "details")
        assert page.inspector.state["details"]["path"] == node.path
        if node.kind == "variable" and session.pane.response.problem:
            assert any(
                cause in session.pane.response.problem
                for cause in ("cannot be decoded", "needs the filter", "is missing")
            ), session.pane.response.problem
        elif node.kind == "variable":
            assert page.viewer.state["frame"]["panes"][0]["drawn"]["type"] in ("picture", "table", "text")
            if "table" in session.pane.response.kinds and math.prod(node.shape) < 1e7:
                session.pane.change({"kind": "table"})
                session.worker.wait("frame")
                assert page.viewer.state["frame"]["panes"][0]["drawn"]["rows"], session.pane.response.problem
    session.close()
    assert not [record for record in caplog.records if record.name == "explorer"]


@pytest.mark.parametrize(
    ("name", "path", "kind"),
    [
        ("iris-sample-data/A1B_north_america.nc", "/air_temperature", "map"),
        ("geocat/uv300.nc", "/U", "map"),
        ("nexpy/chopper.nxs", "/entry/data/data", "image"),
        ("geocat/95031800_sao.cdf", "/T", "map"),
        ("geocat/triangular_grid_ICON.nc", "/S", "map"),
        ("iris-sample-data/orca2_votemper.nc", "/votemper", "map"),
        ("iris-test-data/euro_air_temp.nc", "/air_temperature", "map"),
        ("l2ss/SS_MODIS_A-JPL-L2P-v2014.0.nc", "/sea_surface_temperature", "map"),
        ("punx/33837rear_1D_1.75_16.5_NXcanSAS_v3.h5", "/sasentry01/sasdata/I", "line"),
        ("hdfview/hdf5_test.h5", "/images/Iceberg", "image"),
    ],
)
def test_first_views(shared, name, path, kind):
    frame = frame_of(shared / "corpus" / name, size=(200, 150))
    assert (frame.request.view.path, frame.request.view.kind) == (path, kind)
    assert isinstance(frame.drawn, Picture)


@pytest.mark.parametrize("name", FILES)
def test_h5nc_plot_draws_every_file_that_has_a_picture(shared, h5nc, tmp_path, name):
    status, _, errors = h5nc("plot", shared / name, "--size", "120x80", "-o", tmp_path / "a.svg")
    reasons = ("shows as a table", "shows as a value", "needs the filter lzo", "cannot be decoded")
    assert status == 0 or any(reason in errors for reason in reasons)
    assert (tmp_path / "a.svg").exists() == (status == 0)
