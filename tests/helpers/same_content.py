"""Asserts, through h5py and netCDF4 alone, that two files hold the same things."""

import math
import warnings

import h5py
import hdf5plugin  # noqa: F401
import netCDF4
import numpy as np

BOOKKEEPING = {"_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates", "REFERENCE_LIST"}


def assert_same_values(old, new, files=()):
    if isinstance(old, h5py.Reference):
        assert bool(old) == bool(new)
        if old:
            assert files[0][old].name == files[1][new].name
        if old and isinstance(old, h5py.RegionReference):
            assert_same_values(files[0][old][old], files[1][new][new], files)
    elif not isinstance(old, np.ndarray | np.generic):
        assert old == new
    elif old.dtype.names:
        for name in old.dtype.names:
            assert_same_values(old[name], new[name], files)
    elif old.dtype.hasobject:
        assert old.shape == new.shape
        for pair in zip(old.flat, new.flat, strict=True):
            assert_same_values(*pair, files)
    else:
        assert (old.shape, old.dtype.str[1:]) == (new.shape, new.dtype.str[1:])
        assert np.asarray(old).tobytes() == np.asarray(new, old.dtype).tobytes()


def assert_same_read(read, old, new, files):
    try:
        expected = read(old)
    except (OSError, TypeError, ValueError, KeyError):  # h5py cannot read the original either.
        return
    assert_same_values(expected, read(new), files)


def assert_same_hdf5(first, second):
    with h5py.File(first) as one, h5py.File(second) as other:
        assert one.userblock_size == other.userblock_size
        pairs, seen = [(one["/"], other["/"])], set()
        for old, new in pairs:
            assert type(old) is type(new)
            assert set(old.attrs) - BOOKKEEPING <= set(new.attrs)
            for name in set(old.attrs) - BOOKKEEPING:
                if name != "NAME" or "CLASS" not in old.attrs:
                    assert old.attrs.get_id(name).get_type() == new.attrs.get_id(name).get_type()
                    assert_same_read(lambda node, name=name: node.attrs[name], old, new, (one, other))
            if isinstance(old, h5py.Dataset) and b"not a netCDF variable" not in np.bytes_(old.attrs.get("NAME", "")):
                assert (old.shape, old.maxshape) == (new.shape, new.maxshape)
                assert old.id.get_type().get_class() == new.id.get_type().get_class()
                if math.prod(old.shape or ()) < 3e7:
                    assert_same_read(lambda node: node[()], old, new, (one, other))
            elif isinstance(old, h5py.Group) and old.id not in seen:
                seen.add(old.id)
                assert set(old.id) == set(new.id)
                for name in old.id:
                    assert old.id.links.get_info(name).type == new.id.links.get_info(name).type
                    if old.id.links.get_info(name).type == h5py.h5l.TYPE_HARD:
                        pairs.append((old[name], new[name]))
                    else:
                        assert old.id.links.get_val(name) == new.id.links.get_val(name)


def assert_same_netcdf(first, second):
    with warnings.catch_warnings(action="ignore"), netCDF4.Dataset(first) as one, netCDF4.Dataset(second) as other:
        pairs = [(one, other)]
        for old, new in pairs:
            assert old.ncattrs() == new.ncattrs()
            for name in old.ncattrs():
                assert_same_values(old.getncattr(name), new.getncattr(name))
            if isinstance(old, netCDF4.Variable):
                assert (old.dimensions, type(old.datatype) is np.dtype) == (
                    new.dimensions,
                    type(new.datatype) is np.dtype,
                )
                for variable in (old, new):
                    variable.set_auto_maskandscale(False)
                    variable.set_auto_chartostring(False)
                assert_same_values(old[...], new[...])
                continue
            dims = [
                {name: (len(dim), dim.isunlimited()) for name, dim in each.dimensions.items()} for each in (old, new)
            ]
            assert dims[0] == dims[1]
            for kind in ("variables", "groups"):
                assert list(getattr(old, kind)) == list(getattr(new, kind))
                pairs += [(getattr(old, kind)[name], getattr(new, kind)[name]) for name in getattr(old, kind)]
