"""What we use of other libraries that they do not promise to keep. Each test fails when its part moves or changes.

numba's parts are tested with the kernels.
"""

import ast
import ctypes
import importlib
import json
import re
import shutil
import sys
import zlib
from pathlib import Path
from typing import ClassVar

import h5py
import hdf5plugin
import imagecodecs
import numpy as np
import pytest
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.util.paths import static_path

import explorer
from explorer.store.hdf5 import failures, links, opening, size_check

PACKAGE = Path(explorer.__file__).parent


def test_only_documented_parts_of_xarray_and_h5netcdf_are_imported():
    documented = {"xarray", "xarray.backends", "xarray.coders", "xarray.core.indexing"}
    documented |= {"h5netcdf", "h5netcdf.legacyapi"}
    used = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                used |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                used |= {
                    f"{node.module}.{each.name}" if node.module == "xarray.core" else node.module for each in node.names
                }
    assert {name for name in used if name.startswith(("xarray", "h5netcdf"))} == documented


@pytest.fixture
def panel_component():
    from panel.custom import JSComponent

    class Probe(JSComponent):
        _esm = "export function render() { return document.createElement('output'); }"
        _stylesheets: ClassVar = ["output { color: red; }"]
        received: ClassVar = []

        def _handle_msg(self, data):
            self.received.append(data)

    return Probe()


def test_panel_takes_a_script_and_styles_from_the_class(panel_component):
    model = panel_component.get_root(Document())
    assert "createElement('output')" in model.esm
    assert any("color: red" in getattr(each, "css", str(each)) for each in model.stylesheets)


def test_panel_passes_messages_both_ways(panel_component):
    document, events = Document(), []
    model = panel_component.get_root(document)
    document.add_root(model)
    document.on_change(events.append)
    panel_component._send_msg({"to": "page"})
    assert [each.msg_data.data for each in events if each.kind == "MessageSent"] == [{"to": "page"}]

    from panel.models.esm import DataEvent

    panel_component._process_event(DataEvent(model, {"to": "python"}))
    assert panel_component.received == [{"to": "python"}]


def test_panel_builds_the_application_and_routes_that_our_server_serves():
    from bokeh.application import Application
    from panel.io.application import build_applications
    from panel.io.server import get_static_routes

    applications = build_applications({"/": lambda: "text"}, title="h5nc", location=False)
    assert list(applications) == ["/"] and isinstance(applications["/"], Application)
    assert any("components" in route[0] for route in get_static_routes({}))


def test_bokeh_sends_arrays_as_buffers_that_the_json_names():
    values = np.arange(300, dtype=np.uint8)
    encoded = Serializer().serialize({"frame": values})
    (buffer,) = encoded.buffers
    assert buffer.to_bytes() == values.tobytes()
    assert f'"id":"{buffer.id}"' in json.dumps(json.loads(serialize_json(encoded)), separators=(",", ":"))


def test_bokehjs_has_the_modules_that_our_scripts_require():
    scripts = "".join(path.read_text(encoding="utf-8") for path in (PACKAGE / "ui/static").glob("*.js"))
    required = set(re.findall(r'\.require\("([^"]+)"\)', scripts))
    bundle = Path(static_path(), "js", "bokeh.min.js").read_text(encoding="utf-8")
    assert required and {name for name in required if f'"{name}":' not in bundle} == set()


@pytest.mark.parametrize(
    ("module", "members"),
    [
        ("core/serialization/deserializer", ["class Deserializer", "decode("]),
        ("document/document", ["static from_json("]),
        ("embed/index", ["add_document_standalone"]),
        ("models/plots/plot_canvas", ["canvas_view", "get frame()", "repainted", "request_repaint("]),
        ("models/canvas/canvas", ["events_el"]),
        ("models/canvas/cartesian_frame", ["x_scale", "y_scale", "bbox"]),
    ],
)
def test_bokehjs_has_the_members_that_our_scripts_use(module, members):
    declarations = Path(static_path(), "js", "lib", f"{module}.d.ts").read_text(encoding="utf-8")
    assert [each for each in members if each not in declarations] == []


def test_holoviews_hands_a_hook_its_glyph_renderer():
    import holoviews as hv
    import holoviews.plotting.bokeh

    seen = []
    points = hv.Points([(0, 0)]).opts(
        hooks=[lambda plot, _: seen.append(plot.handles["glyph_renderer"])], backend="bokeh"
    )
    assert hv.render(points, backend="bokeh").renderers == seen


not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="its wheels for Windows export none")


def imagecodecs_library(module):
    return ctypes.CDLL(importlib.import_module(f"imagecodecs.{module}").__file__)


@not_on_windows
def test_imagecodecs_exports_libdeflate_for_the_kernels():
    library, text = imagecodecs_library("_deflate"), b"chunk" * 100
    library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.libdeflate_alloc_decompressor())
    stored, out = zlib.compress(text), ctypes.create_string_buffer(len(text))
    sizes = ctypes.c_size_t(len(stored)), ctypes.c_size_t(len(text))
    status = library.libdeflate_zlib_decompress(state, stored, sizes[0], out, sizes[1], None)
    library.libdeflate_free_decompressor(state)
    assert (status, out.raw) == (0, text)


@not_on_windows
def test_imagecodecs_exports_lz4_for_the_kernels():
    text = b"chunk" * 100
    stored, out = bytes(imagecodecs.lz4_encode(text)), ctypes.create_string_buffer(len(text))
    assert imagecodecs_library("_lz4").LZ4_decompress_safe(stored, out, len(stored), len(text)) == len(text)
    assert out.raw == text


@pytest.fixture
def never_closed(tmp_path):
    with h5py.File(tmp_path / "open.h5", "w", libver="latest") as file:
        file["v"] = [1, 2, 3]
        file.flush()
        return shutil.copy(tmp_path / "open.h5", tmp_path / "crashed.h5")


def test_libhdf5_has_the_property_that_ignores_a_writers_mark(never_closed):
    with pytest.raises(OSError) as refusal:
        h5py.File(never_closed)
    assert "marked as open for writing" in failures.explain(refusal.value)
    with opening.open_file(str(never_closed), swmr=False) as file:
        assert list(file["v"]) == [1, 2, 3]


def test_h5py_reads_a_file_object_through_our_own_access_list(never_closed):
    with open(never_closed, "rb") as stream, opening.open_file(stream, swmr=False) as file:
        assert list(file["v"]) == [1, 2, 3]


def test_libhdf5_words_a_truncation_as_we_parse_it(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["v"] = np.arange(1000)
    whole = path.read_bytes()
    path.write_bytes(whole[:3000])
    with pytest.raises(OSError) as refusal:
        h5py.File(path)
    assert failures.explain(refusal.value) == f"the file is truncated: it has 3,000 of its {len(whole):,} bytes"


def test_h5py_gives_an_objects_address_as_its_number(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("v", data=[1])
        assert links.address_of(dataset.id) == h5py.h5o.get_info(dataset.id).addr


def test_libhdf5_calls_a_filter_that_is_laid_out_as_ours(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        short = file.create_dataset("short", data=np.zeros(50), chunks=(50,), **hdf5plugin.LZ4())
        dataset = file.create_dataset("v", data=np.ones(200), chunks=(100,), **hdf5plugin.LZ4())
        dataset.id.write_direct_chunk((100,), short.id.read_direct_chunk((0,))[1])
        chunks, values = size_check.SizeCheckedChunks(dataset.id), np.zeros(100)
        chunks.locate((slice(0, 100),))[0].read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        assert (values == 1).all()
        with pytest.raises(OSError, match="filter"):
            chunks.locate((slice(100, 200),))[0].read(h5py.h5s.ALL, h5py.h5s.ALL, values)
