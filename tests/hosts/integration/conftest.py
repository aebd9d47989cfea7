import pytest

from tests.helpers.samples import weather


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return weather(tmp_path / "root" / "air.nc").parent
