"""The tests of each contract. A plug-in's tests subclass one, set its `name`, and define its fixtures.

`name` is that of the entry point, so the plug-in must be installed. The fixture `sample` is the path of a file.
"""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from explorer import entry_points
from explorer.api.rewrite import rewrite
from explorer.api.store import open as open_store
from explorer.conventions import communities
from explorer.conventions.hints import Hints
from explorer.decode.devices import resolve
from explorer.errors import ExplorerError
from explorer.store import readers
from explorer.store.file import Snapshot
from explorer.store.memory import memory_file
from explorer.views import figure, kinds
from explorer.views.frame import draw
from explorer.views.opening import request_for, scene_for
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import View

_OTHER_VALUES = (
    np.array(1.0),
    np.zeros((0, 3)),
    np.arange(5, dtype="u1"),
    np.full((3, 4), np.nan),
    np.ones((1, 1)),
    np.arange(24).reshape(2, 3, 4),
    np.array([["a", "b"], ["c", "d"]]),
    np.zeros((2, 2), [("a", "f4"), ("b", "i2")]),
)
"""Every convention and kind is asked about every variable that a user opens."""


class _Tests:
    name: str
    _group: str

    def test_it_loads(self) -> None:
        readers.plugin_formats(), communities.plugin_conventions(), kinds.kinds()
        key = self._group, self.name
        assert key in entry_points.declared(), f"no installed package declares {self.name} in {self._group}"
        assert key not in entry_points.problems, entry_points.problems[key]

    def _plugin(self) -> Any:
        """The object itself, whose errors nothing catches."""
        return entry_points.declared()[self._group, self.name].load()


class ReaderTests(_Tests):
    """The fixture `expected` holds the physical values of some of the sample's variables, by path."""

    _group = entry_points.READERS

    def test_it_reads_the_values(self, sample: Path, expected: dict[str, np.ndarray]) -> None:
        assert expected, "`expected` is empty"
        for source in (sample, sample.read_bytes()):
            with open_store(source) as store:
                assert store.file.snapshot().reader.format() == self._plugin().name
                for path, values in expected.items():
                    np.testing.assert_array_equal(store[path][...], values, path, strict=False)

    def test_it_reads_any_box_on_any_thread(self, sample: Path, expected: dict[str, np.ndarray]) -> None:
        """The reader is asked directly, because a small variable would otherwise be read whole."""
        random = np.random.default_rng(0)
        with open_store(sample) as store, ThreadPoolExecutor(4) as pool:
            reader = store.file.snapshot().reader
            for variable in (store[path] for path in expected):
                whole = reader.read_boxes(variable.path, [tuple(slice(0, n) for n in variable.shape)])[0].values
                assert whole is not None
                ends = [[sorted(random.integers(0, n, 2).tolist()) for n in variable.shape] for _ in range(40)]
                boxes = [tuple(slice(first, last + 1) for first, last in each) for each in ends]
                reads = [pool.submit(reader.read_boxes, variable.path, [box]) for box in boxes]
                for box, read in zip(boxes, reads, strict=True):
                    np.testing.assert_array_equal(read.result()[0].values, whole[box], f"{variable.path}{box}")

    def test_its_files_can_be_rewritten(self, sample: Path, expected: dict[str, np.ndarray], tmp_path: Path) -> None:
        rewrite(sample, tmp_path / "rewritten.nc")
        with open_store(tmp_path / "rewritten.nc") as store:
            for path, values in expected.items():
                np.testing.assert_array_equal(store[path][...], values, path)

    def test_a_truncated_file_gives_no_wrong_value(
        self, sample: Path, expected: dict[str, np.ndarray], tmp_path: Path
    ) -> None:
        cut, size = shutil.copyfile(sample, tmp_path / f"cut-{sample.name}"), sample.stat().st_size
        for kept in (size - 1, size // 2, min(size // 4, 16)):
            with cut.open("r+b") as stream:
                stream.truncate(kept)
            for path, values in expected.items():
                try:
                    with open_store(cut) as store:
                        found = store[path][...]
                except ExplorerError:
                    continue
                np.testing.assert_array_equal(found, values, f"{path}, with {kept} of {size} bytes")

    def test_it_leaves_other_files_alone(self) -> None:
        from explorer.store.finding import source_for

        for head in (b"", b"\0" * 1024, b"<!doctype html>", b"\x89PNG\r\n\x1a\n", bytes(range(255, -1, -1))):
            source = source_for(head)
            assert not self._plugin().recognises(readers.Content(source, source.version())), f"it takes {head[:16]!r}"


class ConventionTests(_Tests):
    """The fixture `coordinates` holds, for some of the sample's variables, the coordinates that they should gain."""

    _group = entry_points.CONVENTIONS

    def test_it_gives_the_coordinates(self, sample: Path, coordinates: dict[str, dict[str, np.ndarray]]) -> None:
        assert coordinates, "`coordinates` is empty"
        with open_store(sample) as store:
            for path, wanted in coordinates.items():
                array = _scene(store.file.snapshot(), path).array
                assert self._plugin().applies(array), f"it does not apply to {path}"
                self._plugin().refine(array, Hints())
                variable: Any = store[path]
                for name, values in wanted.items():
                    found = variable.coords[name][...]
                    same: Any = np.testing.assert_allclose if found.dtype.kind == "f" else np.testing.assert_array_equal
                    same(found, values, err_msg=f"{name} of {path}")

    def test_it_leaves_other_variables_alone(self) -> None:
        for scene in _other_scenes():
            assert not self._plugin().applies(scene.array), f"it applies to a plain array of the shape {scene.shape}"


class ViewTests(_Tests):
    """The fixture `variable` is the path of one in the sample that the kind can show."""

    _group = entry_points.VIEWS

    def test_it_draws_and_saves(self, sample: Path, variable: str) -> None:
        with open_store(sample) as store:
            request = self._request(_scene(store.file.snapshot(), variable))
            drawn = draw(request).drawn
            if isinstance(drawn, Picture):
                assert drawn.raster or drawn.strokes or drawn.dots, "the picture is empty"
                assert figure.save(request, "png").startswith(b"\x89PNG")

    def test_it_zooms(self, sample: Path, variable: str) -> None:
        with open_store(sample) as store:
            request = self._request(_scene(store.file.snapshot(), variable))
            if isinstance(whole := draw(request).drawn, Picture):
                assert whole.home, "the picture has no `home`"
                x0, x1, y0, y1 = whole.home
                zoom = (x0, (x0 + x1) / 2, y0, (y0 + y1) / 2)
                part = draw(replace(request, view=replace(request.view, zoom=zoom))).drawn
                assert isinstance(part, Picture) and (part.x, part.y) != (whole.x, whole.y), "it ignores `view.zoom`"

    def test_it_draws_all_that_it_ranks(self) -> None:
        for scene in _other_scenes():
            if self._plugin().rank(scene):
                draw(self._request(scene))

    def _request(self, scene: Scene) -> Request:
        assert self._plugin().rank(scene) > 0, f"its rank for {scene.array.path} is 0"
        view = View(path=scene.array.path, kind=self._plugin().name)
        return request_for(scene, view, lambda name: scene.array.snapshot)[0]


def _scene(snapshot: Snapshot, path: str) -> Scene:
    return scene_for(snapshot, View().changed(path=path), resolve("cpu"))


def _other_scenes() -> Iterator[Scene]:
    return (_scene(memory_file(values).snapshot(), "/values") for values in _OTHER_VALUES)
