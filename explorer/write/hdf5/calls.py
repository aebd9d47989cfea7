"""The calls that write a file in the libhdf5 child.

The parent imports this module to name its functions, so h5py is imported only inside them.
"""

import contextlib
from collections.abc import Iterator

from explorer.errors import ExplorerError
from explorer.store.hdf5.child import with_reader
from explorer.store.hdf5.contract import OpenRequest
from explorer.store.hdf5.failures import message_of
from explorer.write.hdf5.blueprint import NewDimension, NewNetcdf, NewVariable, Parts


@contextlib.contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except ExplorerError:
        raise
    except Exception as error:
        raise ExplorerError(f"libhdf5 cannot write the output ({message_of(error)})") from None


@_reporting_failures()
def declared_dimensions(source: OpenRequest, groups: list[str]) -> list[NewDimension]:
    from explorer.write.hdf5 import netcdf_writer

    return with_reader(source, lambda reader: netcdf_writer.declared_dimensions(reader.navigator, groups))


@_reporting_failures()
def create_netcdf(path: str, layout: NewNetcdf, attributes_from: OpenRequest | None) -> dict[str, bytes]:
    from explorer.write.hdf5 import netcdf_writer

    if attributes_from is None:
        return netcdf_writer.create(path, layout, None)
    return with_reader(attributes_from, lambda reader: netcdf_writer.create(path, layout, reader.navigator))


@_reporting_failures()
def clone(source: OpenRequest, path: str, variables: list[NewVariable], only: set[str] | None) -> dict[str, bytes]:
    from explorer.write.hdf5.clone import clone

    return with_reader(source, lambda reader: clone(reader.navigator, path, variables, only))


@_reporting_failures()
def write_parts(path: str, parts: Parts) -> None:
    from explorer.write.hdf5 import sink

    sink.write(path, parts)
