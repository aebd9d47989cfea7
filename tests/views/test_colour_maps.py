"""The colour maps are the same under every release of cmap that we accept."""

import pytest
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from explorer.views.colours import COLOUR_MAPS, ramp


@pytest.mark.parametrize("name", ["viridis", "inferno", "magma", "cividis", "turbo"])
def test_the_ends_are_matplotlibs(name):
    for ours, theirs in zip(ramp(COLOUR_MAPS[name], 2), colormaps[name]([0.0, 1.0]), strict=True):
        assert to_rgb(ours) == pytest.approx(to_rgb(to_hex(theirs)), abs=0.01)


def test_more_rain_is_darker():
    dry, wet = (sum(to_rgb(each)) for each in ramp(COLOUR_MAPS["rain"], 2))
    assert dry > wet
