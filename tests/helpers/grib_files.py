"""Writes GRIB files, and records what ecCodes says of them. It runs as a script, since ecCodes clashes with pyproj."""

import sys
from pathlib import Path

import eccodes
import numpy as np

SMALL = {"Ni": 6, "Nj": 4, "iDirectionIncrementInDegrees": 2, "jDirectionIncrementInDegrees": 2}


def corners(lat_first, lon_first, lat_last, lon_last):
    names = (f"{name}Of{end}GridPointInDegrees" for end in ("First", "Last") for name in ("latitude", "longitude"))
    return dict(zip(names, map(float, (lat_first, lon_first, lat_last, lon_last)), strict=True))


PLAIN = SMALL | corners(56, 0, 50, 10)
PROJECTED = {
    "Nx": 6,
    "Ny": 4,
    "DxInMetres": 90000,
    "DyInMetres": 90000,
    "jScansPositively": 1,
    "latitudeOfFirstGridPointInDegrees": 40.0,
    "longitudeOfFirstGridPointInDegrees": 250.0,
}
CONE = {"LoVInDegrees": 262.5, "Latin1InDegrees": 33.0, "Latin2InDegrees": 45.0}
GRIDS = {
    "over_greenwich": ("regular_ll_sfc_grib2", SMALL | corners(56, 356, 50, 6)),
    "westward": ("regular_ll_sfc_grib1", SMALL | {"iScansNegatively": 1} | corners(56, 10, 50, 0)),
    "by_column": ("regular_ll_sfc_grib2", PLAIN | {"jPointsAreConsecutive": 1}),
    "gaussian": ("regular_gg_sfc_grib2", {}),
    "reduced": ("reduced_gg_pl_32_grib2", {}),
    "rotated": (
        "rotated_ll_sfc_grib2",
        SMALL | corners(3, 356, -3, 6) | {"latitudeOfSouthernPole": -40000000, "longitudeOfSouthernPole": 10000000},
    ),
    "lambert": ("GRIB2", {"gridType": "lambert", "shapeOfTheEarth": 6, "LaDInDegrees": 33.0} | PROJECTED | CONE),
    "lambert_1": ("GRIB1", {"dataRepresentationType": 3} | PROJECTED | CONE),
    "polar": ("polar_stereographic_sfc_grib2", PROJECTED | {"orientationOfTheGridInDegrees": 255.0, "LaD": 60000000}),
    "mercator": (
        "GRIB2",
        {"gridType": "mercator", "Ni": 6, "Nj": 4, "Di": 90000000, "Dj": 90000000, "jScansPositively": 1}
        | {"LaDInDegrees": 20.0, "orientationOfTheGrid": 0}
        | corners(10, 100, 12.5, 104.3),
    ),
    "equal_area": (
        "GRIB2",
        {"gridType": "lambert_azimuthal_equal_area", "shapeOfTheEarth": 4, "Nx": 6, "Ny": 4, "jScansPositively": 0}
        | {"standardParallelInDegrees": 52.0, "centralLongitudeInDegrees": 10.0}
        | {f"{axis}DirectionGridLengthInMillimetres": 50_000_000 for axis in "xy"}
        | {"latitudeOfFirstGridPointInDegrees": 66.0, "longitudeOfFirstGridPointInDegrees": 325.0},
    ),
}
GRIDS["mercator_to_and_fro"] = "GRIB2", GRIDS["mercator"][1] | {"alternativeRowScanning": 1}


def message(sample, keys, first=0):
    """Its values count up from `first`."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    for name, value in keys.items():
        eccodes.codes_set(handle, name, value)
    count = 24 if {"Ni", "Nx"} & keys.keys() else eccodes.codes_get_size(handle, "values")
    eccodes.codes_set(handle, "bitsPerValue", 16)
    eccodes.codes_set_values(handle, first + np.arange(count, dtype=float))
    return handle


def field(first, **keys):
    return eccodes.codes_get_message(message("regular_ll_sfc_grib2", PLAIN | {"dataDate": 20240229} | keys, first))


def forecast(step, levels=(850, 500)):
    base, common = 1000 * step, {"dataTime": 0, "step": step}
    for level in levels:
        yield field(base + level, typeOfLevel="isobaricInhPa", level=level, shortName="t", **common)
    yield field(base + 1, typeOfLevel="surface", shortName="t", **common)
    yield field(base + 2, shortName="2t", **common)
    yield field(base + 3, shortName="10u", packingType="grid_ccsds", **common)
    for first, start in ((4, 0), (5, step - 3)):
        rain = {"productDefinitionTemplateNumber": 8, "shortName": "tp", "stepRange": f"{start}-{step}"}
        yield field(base + first, dataTime=0, **rain)


def levels():
    for first, pascals in enumerate((150, 100, 96250)):
        yield field(first, shortName="t", typeOfFirstFixedSurface=100, **_surface("First", pascals))
    for first, (top, bottom) in enumerate(((0, 10), (0, 200), (10, 40))):
        ends = _surface("First", top, 2) | _surface("Second", bottom, 2)
        yield field(first, shortName="q", typeOfFirstFixedSurface=106, typeOfSecondFixedSurface=106, **ends)
    for second in (0, 30):
        yield field(second, shortName="2t", second=second)
    for keys in (
        {"paramId": 42, "indicatorOfTypeOfLevel": 112, "topLevel": 100, "bottomLevel": 255},  # As in ERA5.
        {"paramId": 131, "indicatorOfTypeOfLevel": 107, "level": 9950},
    ):
        yield eccodes.codes_get_message(message("regular_ll_sfc_grib1", PLAIN | keys))


def _surface(which, digits, scale=0):
    return {f"scaleFactorOf{which}FixedSurface": scale, f"scaledValueOf{which}FixedSurface": digits}


def joined(first, second):
    """One GRIB 2 message with both fields: sections 4 to 7 may repeat."""
    at = 16
    while second[at + 4] != 4:
        at += int.from_bytes(second[at : at + 4])
    body = first[16:-4] + second[at:]
    return first[:8] + (16 + len(body)).to_bytes(8) + body


def write(folder):
    for name, (sample, keys) in GRIDS.items():
        data = eccodes.codes_get_message(message(sample, keys | {"shortName": "msl"}))
        (folder / f"{name}.grib").write_bytes(data)
        handle = eccodes.codes_new_from_message(data)
        answers = [eccodes.codes_get_double_array(handle, key) for key in ("values", "longitudes", "latitudes")]
        np.save(folder / f"{name}.npy", answers)
    (folder / "steps").mkdir()
    for step in (6, 12):
        (folder / "steps" / f"f{step:03}.grib2").write_bytes(b"".join(forecast(step)))
    (folder / "forecast.grib2").write_bytes(b"".join([*forecast(12, [850]), *forecast(6)]))
    (folder / "levels.grib").write_bytes(b"".join(levels()))
    (folder / "rain").mkdir()
    for step, starts in ((3, (0, 0)), (6, (3, 0)), (9, (0, 6))):
        rain = {"productDefinitionTemplateNumber": 8, "shortName": "tp"}
        fields = (field(step - start, **rain, stepRange=f"{start}-{step}") for start in starts)
        (folder / "rain" / f"f{step:03}").write_bytes(b"".join(fields))
    runs = (
        field(1000 * number + 10 * start + step, productDefinitionTemplateNumber=1, number=number, **timing)
        for number in (1, 2)
        for start in (0, 12)
        for step in (0, 12)
        if (timing := {"dataTime": 100 * start, "step": step, "shortName": "2t"})
    )
    (folder / "runs.grib2").write_bytes(b"".join(runs))
    winds = joined(field(100, shortName="10u"), field(200, shortName="10v"))
    (folder / "winds.grib2").write_bytes(b"HTXA50 EGRR\r\r\n" + winds + b"\0" * 9 + field(300, shortName="2t"))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
