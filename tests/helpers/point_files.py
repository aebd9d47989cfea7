"""Made-up files for scatters and sorted tables."""

import h5py
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from tests.helpers import table_files


def ocean(path):
    """Temperature is packed and has gaps, and salinity has its axes in another order."""
    random = np.random.default_rng(0)
    coords = {
        "time": pd.date_range("2020-01-01", periods=3),
        "depth": ("depth", np.geomspace(5, 2000, 12).round(), {"units": "m", "positive": "down"}),
        "lat": ("lat", np.linspace(-30, 30, 30), {"units": "degrees_north"}),
        "lon": ("lon", np.linspace(0, 78, 40), {"units": "degrees_east"}),
    }
    data = xr.Dataset(coords=coords)
    mixed = np.log(data.depth / 5) / 6 + data.time.dt.day * 0
    mixed = (mixed + 0 * data.lat * data.lon).transpose(*coords)
    mixed = mixed + random.normal(0, 0.03, mixed.shape)
    temp = 2 + (24 - abs(data.lat) / 4) * np.exp(-2.5 * mixed**2)
    salt = 34.7 + np.cos(4.5 * mixed) * (0.3 + data.lon / 80) * np.exp(-mixed) + random.normal(0, 0.02, mixed.shape)
    temp = temp.transpose(*coords).where(random.random(mixed.shape) > 0.02)
    data["temp"] = temp.drop_attrs().assign_attrs(long_name="temperature", units="degC").variable
    data["salt"] = (
        salt.transpose("time", "depth", "lon", "lat").drop_attrs().assign_attrs(long_name="salinity").variable
    )
    flags = {"flag_values": np.int8([1, 2, 3]), "flag_meanings": "west middle east"}
    data["basin"] = ("lat", "lon"), np.tile(np.arange(40, dtype="i1") // 14 + 1, (30, 1)), flags
    packed = {"dtype": "i2", "scale_factor": 0.001, "_FillValue": -32768, "chunksizes": (1, 4, 30, 40), "zlib": True}
    data.to_netcdf(path, encoding={"temp": packed})
    return path


def data_frame(file, name, frame):
    """As AnnData stores one."""
    attrs = {"_index": "_index", "column-order": table_files.texts(*frame.columns)}
    group = table_files.encoded(file.create_group(name), "dataframe", **attrs)
    group["_index"] = table_files.texts(*map(str, frame.index))
    for label, column in frame.items():
        if column.dtype == "category":
            member = table_files.encoded(group.create_group(label), "categorical", ordered=False)
            member.update(codes=column.cat.codes.to_numpy(), categories=table_files.texts(*column.cat.categories))
        elif column.dtype == "Int64":
            member = table_files.encoded(group.create_group(label), "nullable-integer")
            member.update(values=column.fillna(0).to_numpy("i8"), mask=column.isna().to_numpy())
        else:
            group[label] = column.to_numpy() if column.dtype.kind in "iufb" else table_files.texts(*column)


def cells(path, count=1500):
    """Also gives each cell's place in the embedding, and its type."""
    random, names = np.random.default_rng(0), ["B cell", "T cell", "NK cell", "monocyte", "platelet"]
    codes = random.integers(0, 5, count)
    umap = (6 * np.c_[np.cos(1.3 * codes), np.sin(1.3 * codes)] + random.normal(size=(count, 2))).astype("f4")
    table_files.anndata(path, sparse.random_array((count, 8), density=0.2, format="csr", rng=random))
    columns = {"cell_type": pd.Categorical.from_codes(codes, names), "counts": random.poisson(900, count)}
    with h5py.File(path, "a") as file:
        del file["obs"]
        data_frame(file, "obs", pd.DataFrame(columns, [f"c{number}" for number in range(count)]))
        file["obsm/X_umap"] = umap
    return path, umap, np.array(names)[codes]
