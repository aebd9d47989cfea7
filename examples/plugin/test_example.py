"""Run these with the package installed: `pip install examples/plugin && pytest examples/plugin`."""

import h5py
import numpy as np
import pytest
from PIL import Image

from explorer.plugins import testing

VALUES = np.random.default_rng(0).integers(0, 60_000, (30, 40)).astype("u2")


@pytest.fixture
def sample(tmp_path):
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        file["cells"] = VALUES
        file["cells"].attrs["element_size_um"] = [0.5, 0.25]
    return tmp_path / "cells.h5"


class TestReader(testing.ReaderTests):
    name = "pgm"

    @pytest.fixture
    def sample(self, tmp_path):
        Image.fromarray(VALUES.astype("i4")).save(tmp_path / "cells.pgm")
        return tmp_path / "cells.pgm"

    @pytest.fixture
    def expected(self):
        return {"image": VALUES}


class TestConvention(testing.ConventionTests):
    name = "resolution"

    @pytest.fixture
    def coordinates(self):
        return {"cells": {"y": np.arange(30) / 2, "x": np.arange(40) / 4}}


class TestView(testing.ViewTests):
    name = "means"

    @pytest.fixture
    def variable(self):
        return "cells"
