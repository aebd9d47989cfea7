"""The files and values that the fixtures in tests/released were written from. Add to them, but change nothing."""

import datetime
import zoneinfo

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
from scipy import sparse


def write_files(folder):
    """Writes weather.nc, later.nc on the same grid, and scan.h5. Neighbouring cells always differ."""
    _write_weather(folder / "weather.nc", seed=1)
    _write_weather(folder / "later.nc", seed=2)
    rng = np.random.RandomState(3)  # NumPy promises that this generator's numbers will never change.
    with h5py.File(folder / "scan.h5", "w") as file:
        file.create_dataset("counts", data=rng.randint(1, 9000, (5, 40, 60), "u4"), chunks=(1, 20, 20))
        file["wave"] = rng.normal(size=(20, 30)) + 1j * rng.normal(size=(20, 30))
        file["events"] = np.rec.fromarrays([np.arange(300), rng.rand(300), rng.rand(300)], names="id,energy,angle")
        file["photo"] = rng.randint(0, 256, (24, 32, 3), "u1")
        file["exposure"] = 0.25
        file["größe & form/µ=1+2#"] = rng.rand(6, 8)


def _write_weather(path, seed):
    rng = np.random.RandomState(seed)
    with netCDF4.Dataset(path, "w") as file:
        for name, values, units in (
            ("time", np.arange(6), "days since 2020-01-01"),
            ("lat", np.arange(-87.5, 90, 5), "degrees_north"),
            ("lon", np.arange(-177.5, 180, 5), "degrees_east"),
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].units = units
        file.createVariable("orbit", "f8", ("time",))[:] = 100 + 10 * np.arange(6)
        for name, units, offset in (("t", "K", 280), ("skin", "K", 285), ("u", "m s-1", 0), ("v", "m s-1", 0)):
            variable = file.createVariable(
                name, "i2", ("time", "lat", "lon"), zlib=True, chunksizes=(1, 18, 36), fill_value=-32767
            )
            variable.setncatts({"units": units, "scale_factor": 0.01, "add_offset": float(offset)})
            values = np.ma.array(offset + rng.uniform(-20, 20, variable.shape))
            values[:2, 5, 7] = np.ma.masked
            variable[:] = values


def typed_values():
    """By name, a value of each type that typed JSON allowed in 0.1.0, in each form that it was stored in."""
    oslo, rng = zoneinfo.ZoneInfo("Europe/Oslo"), np.random.Generator
    indexes = {
        "range": pd.RangeIndex(2, 8, 3, name="n"),
        "floats": pd.Index([1.5, np.nan], dtype="f4"),
        "strings": pd.Index(["a", None], dtype="string[python]"),
        "arrow strings": pd.Index(["a", None], dtype="string[pyarrow]"),
        "nullable integers": pd.Index([2**62 + 1, None], dtype="Int64"),
        "nullable floats": pd.Index([0.5, None], dtype="Float32"),
        "nullable booleans": pd.Index([True, None], dtype="boolean"),
        "zoned dates": pd.date_range("2020-01-01", periods=2, freq="MS", tz=oslo, unit="us"),
        "durations": pd.timedelta_range(0, periods=2, freq="6h", unit="ns"),
        "periods": pd.period_range("2020", periods=2, freq="Q"),
        "intervals": pd.interval_range(0, 2),
        "categories": pd.CategoricalIndex([7, None], [7, 3], ordered=True),
        "levels": pd.MultiIndex.from_tuples([(1, 2.5), (3, None)], names=["k", None]),
    }
    frame = pd.DataFrame([[1, 0.5], [2, np.nan]], indexes["zoned dates"], pd.Index(["n", "x"], dtype=object))
    frame.attrs = {"units": ("1", "K")}
    return {
        "json": [None, True, 1, -0.0, "größe", {"a": []}],
        "numbers": [10**30, float("nan"), -float("inf"), complex(-0.0, 2)],
        "bytes": [b"\x00\xff", bytearray(b"ab")],
        "containers": [(1, (2,)), {3}, frozenset({4}), {(1, 2): "a", 3: "b"}, {"$type": "tuple"}],
        "keys": (slice(1, None, -2), ...),
        "dates": [datetime.date(1, 2, 3), datetime.datetime(2020, 10, 25, 2, 30, 0, 7, oslo, fold=1)],
        "times": [datetime.time(4, tzinfo=datetime.UTC), datetime.timedelta(-1, 2, 3)],
        "zones": [oslo, datetime.timezone(datetime.timedelta(hours=-3), "west")],
        "cftime": [cftime.Datetime360Day(0, 2, 30, 1, 2, 3, 4), cftime.datetime(1500, 2, 29, calendar="julian")],
        "dtypes": [np.dtype(">i2"), np.dtype("M8[3h]"), np.dtype("i1,(2,)f8", align=True), np.dtype(object)],
        "scalars": [np.float32(0.1), np.uint64(2**64 - 1), np.bool_(1), np.str_("a"), np.datetime64("NaT", "s")],
        "array as items": np.arange(6, dtype=">i2").reshape(2, 3),
        "array as bytes": np.array([0.1, np.nan, -np.inf], "f4"),
        "array of enums": np.array([0, 1], np.dtype("i1", metadata={"enum": {"off": 0, "on": 1}})),
        "array of records": np.array([(1, (2.0, 3.0))], "i1,(2,)f8"),
        "array of objects": np.array([(1, 2), "a", None], object),
        "array of records with objects": np.array([("a", 1), ((1, 2), 2)], [("o", object), ("n", "i1")]),
        "masked array": np.ma.array([[1, 2**62]], mask=[[True, False]], fill_value=7),
        "seed sequence": np.random.SeedSequence(5, spawn_key=(1,)),
        **{bits: rng(getattr(np.random, bits)(5)) for bits in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")},
        "random state": np.random.RandomState(5),
        "csr matrix": sparse.csr_matrix(np.array([[0, 1.5, 0], [0, 0, 0]], "f4")),
        "csr array": sparse.csr_array(np.array([[0, 0], [2, 0]], "i8")),
        **{f"index of {name}": index for name, index in indexes.items()},
        "series": pd.Series([0.5, 1.5], indexes["range"], name=("a", 1)),
        "frame": frame,
        "pandas scalars": [pd.Timestamp("2020-01-01 00:00:00.000000001", tz=oslo), pd.Timedelta(1), pd.NA, pd.NaT],
    }
