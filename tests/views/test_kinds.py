"""What a kind of view can do comes from its declaration, and what a setting resets comes from its own."""

import dataclasses
import io
import json

import h5py
import numpy as np
import pytest
from PIL import Image

import explorer
from explorer.ui import payloads
from explorer.views import figure
from explorer.views.code import values_code
from explorer.views.kinds import kinds
from explorer.views.view import View, fields_reset_by
from tests.helpers.drawing import frame_of
from tests.helpers.samples import weather


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = weather(tmp_path_factory.mktemp("kinds") / "weather.nc")
    with h5py.File(path.with_name("plain.h5"), "w") as file:
        file["photo"] = np.arange(2 * 20 * 30 * 3).reshape(2, 20, 30, 3).astype(np.uint8)
        file["photo"].attrs.update(CLASS="IMAGE", IMAGE_SUBCLASS="IMAGE_TRUECOLOR")
        file["one"] = [[2.5]]
    return path


def offered(path, variable, kind, settings):
    """All that the page is sent and can save, with the kind's own name left out."""
    app = explorer.explore(path, variable, kind=kind, **settings)
    try:
        assert app.view.kind == kind
        assert app.session.worker.wait(timeout_s=20)
        frame, tools = app.session.pane.current_frame(), app.viewer.state["tools"]
        return {
            "view": dataclasses.replace(app.view, kind=None),
            "tools": tools | {"main": [each for each in tools["main"] if each["label"] != "View"]},
            "drawn": payloads.payload(frame.drawn),
            "source": app.viewer.state["frame"]["source"],
            "summary": (app.viewer.state["summary"] or {}).get("facts"),
            "detail": app.viewer.state["detail"],
            "code": values_code(frame),
            "selection": app.selection.values,
        }
    finally:
        app.close()


@pytest.mark.parametrize(
    ("name", "file", "variable", "settings"),
    [
        ("image", "weather.nc", "/t", {"cmap": "magma", "cells": [[0, 5, 5]], "other": ["", "/t"], "difference": True}),
        ("map", "weather.nc", "/t", {"box": [41, 69, 41, 59]}),
        ("line", "weather.nc", "/t", {"reduce": [1, 2]}),
        ("table", "weather.nc", "/t", {"other": ["", "/t"], "difference": True}),
        ("colour", "plain.h5", "/photo", {}),
        ("value", "plain.h5", "/one", {}),
    ],
)
def test_a_copy_of_a_kind_under_another_name_keeps_its_colours_and_tools(
    sample, monkeypatch, name, file, variable, settings
):
    monkeypatch.setitem(kinds(), "copy", dataclasses.replace(kinds()[name], name="copy"))
    original, copy = (offered(sample.with_name(file), variable, kind, settings) for kind in (name, "copy"))
    np.testing.assert_equal(copy, original)
    if name == "image":
        assert {"X", "Y", "Colour map", "Scale"} <= {each["label"] for each in copy["tools"]["main"]}
        assert copy["tools"]["drag"] == ["pan", "zoom", "line", "box"]
        assert copy["view"].difference
        assert copy["drawn"]["palette"].startswith("#000003")  # The first colour of Matplotlib's magma.
        assert copy["detail"]["title"] == "Series along time"


def test_a_colour_image_steps_through_its_frames_and_not_its_channels(sample):
    request = frame_of(sample.with_name("plain.h5"), "/photo", size=(90, 80)).request
    assert (request.view.kind, request.slider_axes, request.free_axes) == ("colour", [0], [0])
    assert Image.open(io.BytesIO(figure.save(request, "gif", along=3))).n_frames == 2


@pytest.mark.parametrize(
    ("changed", "chosen", "reset"),
    [
        ("index", [], ""),
        ("raw", [], "cmap scale limits levels"),
        ("reduce", ["cmap", "limits"], "scale limits levels"),
        ("projection", ["zoom"], "zoom page sort descending filters line box"),
        (
            "kind",
            ["scale"],
            "x y zoom page sort descending filters against up colour_by log_axes sliders channels bands "
            "line box cmap limits levels x_label y_label",
        ),
        ("pixels", [], "limits"),
        ("cells", [], "line box route"),
    ],
)
def test_a_change_resets_the_settings_that_lose_their_meaning(changed, chosen, reset):
    assert fields_reset_by([changed], chosen) == set(reset.split())


def test_every_default_survives_its_own_parser():
    stored = json.loads(json.dumps(dataclasses.asdict(View())))
    assert View(index=(1,), hold=False).changed(**stored) == View()
