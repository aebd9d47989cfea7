"""xarray's engine "explorer". xarray imports this whenever it lists its engines, so the rest loads on first use."""

from collections.abc import Iterable
from typing import Any

from xarray import Dataset, DataTree
from xarray.backends import BackendEntrypoint


class Backend(BackendEntrypoint):
    """Takes the options of the engine "h5netcdf". docs/xarray.md tells where the two differ."""

    description = "Open HDF5 and netCDF files, decoded in parallel by h5nc-explorer"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "mask_and_scale", "decode_times", "decode_timedelta"),
        *("decode_coords", "concat_characters", "use_cftime"),
    )

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Never: it is used only when it is asked for by name."""
        return False

    def open_dataset(
        self, filename_or_obj: Any, *, drop_variables: str | Iterable[str] | None = None, **options: Any
    ) -> Dataset:
        return _open(filename_or_obj, False, drop_variables=drop_variables, **options).popitem()[1]

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, Dataset]:
        return _open(filename_or_obj, True, **options)

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> DataTree:
        return DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))


def _open(source: Any, below: bool, **options: Any) -> dict[str, Dataset]:
    from explorer.workers.hdf5 import pool

    pool.warm_up()  # The child that runs libhdf5 starts while the rest is imported.
    from explorer.api.xarray_engine import open_groups

    return open_groups(source, below, **options)
