"""Many attributes and deep groups are sound, and cost in proportion to their number."""

import h5py
import pytest

from explorer.store.confinement import Confinement
from explorer.store.hdf5.links import Navigator
from explorer.store.hdf5.values import read_attributes


@pytest.mark.parametrize("count", [3, 300], ids=["in the header", "in a heap"])
@pytest.mark.parametrize("netcdf", [False, True])
def test_each_attribute_gives_the_watchdog_a_sign_of_life(tmp_path, netcdf, count):
    names, signs = [f"a{number * 7 % count}" for number in reversed(range(count))], []
    with h5py.File(tmp_path / "a.h5", "w", track_order=True) as file:
        file.attrs.update(dict.fromkeys(names, 1))
        found = read_attributes(file["/"].id, netcdf, lambda: signs.append(1))
    assert list(found) == (names if netcdf else sorted(names))
    assert len(signs) == 2 * count  # Once as it is listed, and once as it is read.


def test_going_down_nested_groups_follows_each_link_once(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("/g" * 50)
    navigator, steps = Navigator(str(tmp_path / "a.h5"), Confinement(), swmr=False), []
    step = navigator.step
    monkeypatch.setattr(navigator, "step", lambda *arguments: steps.append(1) or step(*arguments))
    sizes = [len(navigator.find("/g" * depth).id) for depth in range(1, 51)]
    navigator.release()
    assert (sizes, len(steps)) == ([1] * 49 + [0], 50)
