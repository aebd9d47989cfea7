"""What a file opens on."""

import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.conventions.main_variable import main_variable

VARYING = np.arange(120).reshape(10, 12)


def opens_on(path):
    with explorer.open(path) as store:
        return main_variable(store.file.snapshot())


def write(path, variables):
    """Each variable is a name, its values, and its attributes."""
    with netCDF4.Dataset(path, "w") as file:
        for name, values, attrs in variables:
            dims = [f"n{length}" if length > 2 else "time" for length in np.shape(values)]
            for dim, length in zip(dims, np.shape(values), strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, length)
            variable = file.createVariable(name, np.asarray(values).dtype, dims)
            variable.setncatts(attrs)
            variable[...] = values
    return path


@pytest.mark.parametrize(
    ("name", "values", "attrs"),
    [
        ("angle", VARYING / 7, {}),
        ("MAPFAC_M", VARYING / 7, {}),
        ("flagPrecip", VARYING, {}),
        ("surface", VARYING, {"flag_values": [0, 1], "flag_meanings": "sea land"}),
        ("nbsn", VARYING, {"long_name": "nodes surrounding each node"}),
        ("h", VARYING / 7, {"standard_name": "sea_floor_depth_below_geoid"}),
        ("sigma", VARYING / 7, {"standard_name": "air_temperature standard_error"}),
        ("view", VARYING / 7, {"coverage_content_type": "auxiliaryInformation"}),
        ("still", VARYING * 0.0 + 3, {}),
        ("blank", VARYING * np.nan, {}),
    ],
)
def test_a_smaller_and_later_measurement_wins(tmp_path, name, values, attrs):
    assert (
        opens_on(write(tmp_path / "a.nc", [(name, values, attrs), ("heat_index", VARYING[0] / 7, {})])) == "/heat_index"
    )


def test_a_map_of_classes_wins_over_its_coordinates_and_a_few_numbers(tmp_path):
    classes = ("cover", VARYING % 2, {"flag_values": [0, 1], "flag_meanings": "sea land"})
    others = [("lat", VARYING / 7, {"units": "degrees_north"}), ("offsets", np.arange(3.0), {})]
    assert opens_on(write(tmp_path / "a.nc", [*others, classes])) == "/cover"


def test_a_field_in_time_is_found_after_many_settings(tmp_path):
    settings = [(f"setting_{number}", 1.5, {}) for number in range(70)]
    fields = [("drag", VARYING / 7, {}), ("zeta", np.stack([VARYING, VARYING]) / 7, {})]
    assert opens_on(write(tmp_path / "a.nc", [fields[0], *settings, fields[1]])) == "/zeta"


def test_a_large_variable_is_judged_by_more_than_its_first_frame(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("a_dark", "rain"):
            file.create_dataset(name, (4000, 300, 300), "f4", chunks=(1, 300, 300))
        file["rain"][-1, 7, 9] = 1
    assert opens_on(tmp_path / "a.h5") == "/rain"


def test_info_gives_variables_with_their_dimensions_before_the_attributes(tmp_path, h5nc):
    with netCDF4.Dataset(write(tmp_path / "a.nc", [("rain", VARYING, {})]), "a") as file:
        file.history = "made today"
    text = h5nc("info", tmp_path / "a.nc")[1].decode()
    assert text.index("rain(n10, n12)") < text.index("made today")


def test_one_sample_wins_over_text_and_a_small_field_over_a_list_of_settings(tmp_path):
    instrument = ("instrument", np.array(list("CTD 37"), "S1"), {})
    assert opens_on(write(tmp_path / "a.nc", [instrument, ("temp", [13.0], {})])) == "/temp"
    zeta = ("zeta", np.arange(24.0).reshape(2, 3, 4), {})
    assert opens_on(write(tmp_path / "b.nc", [("user", np.arange(25.0), {}), zeta])) == "/zeta"
