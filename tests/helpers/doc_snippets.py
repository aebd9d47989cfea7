"""Runs the Python of a docs page, among the files, servers and libraries that the pages speak of."""

import contextlib
import doctest
import functools
import re
import shutil
import sys
import textwrap
import types
from typing import NamedTuple

import fsspec
import h5py
import netCDF4
import numpy as np
import pytest

from explorer.formats import typed_json
from explorer.hosts.demo import write_demo
from explorer.hosts.notebook import App
from explorer.ui.component import Component
from tests.helpers.grids import EAST, NORTH, sphere_of_triangles, write_variables
from tests.helpers.http_server import FolderServer

_BLOCK = re.compile(r"^( *)```(python|py|pycon)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


class Snippet(NamedTuple):
    code: str
    line: int
    """How many lines of the page come before the code."""
    is_doctest: bool


def snippets_in(text):
    return [
        Snippet(textwrap.dedent(found[3]), text.count("\n", 0, found.start(3)), found[2] == "pycon")
        for found in _BLOCK.finditer(text)
    ]


def write_files(folder):
    """Writes every file that a page opens. A page that needs another gets it here."""
    climate, detector = write_demo(folder)
    shutil.copy(climate, folder / "era5.nc")
    shutil.copy(climate, folder / "big.nc")
    shutil.copy(detector, folder / "scan.nxs")
    (folder / "archive").mkdir()
    for step in range(3):
        _copy_step(climate, folder / f"archive/t2m_{step}.nc", step)
    with h5py.File(folder / "stations.h5", "w") as file:
        file["quality"] = np.array([0, 1, 1, 0], h5py.enum_dtype({"good": 0, "suspect": 1}))
        file["heat"] = [1.5, 2.5, np.nan, 4.0]
    lon, lat, table, _ = sphere_of_triangles(20)
    nodes = {"lon": ("node", lon, EAST), "lat": ("node", lat, NORTH)}
    write_variables(folder / "grid.nc", nodes | {"nv": ("three nele", table.T + 1, {})})
    write_variables(folder / "output.nc", {"tas": ("time ncells", np.ones((2, len(table))), {})})
    with h5py.File(folder / "model.h5", "w") as file:
        file.attrs["layer_names"] = [b"dense"]
        file["dense/dense/kernel:0"] = np.ones((3, 2), "f4")
        file["dense"].attrs["weight_names"] = [b"dense/kernel:0"]


def _copy_step(source, target, step):
    with netCDF4.Dataset(source) as old, netCDF4.Dataset(target, "w") as new:
        for name in ("time", "lat", "lon", "t2m"):
            values = old[name][step : step + 1] if "time" in old[name].dimensions else old[name][:]
            if name != "t2m":
                new.createDimension(name, len(values))
            new.createVariable(name, values.dtype, old[name].dimensions)[:] = values
            new[name].units = old[name].units


def run(text, name, folder):
    """Runs a page's snippets in order, in `folder`. Each sees the names that the plain ones before it have set.

    A `pycon` snippet is a doctest, so what it prints is checked too.
    """
    snippets, names = snippets_in(text), {}
    everything = "\n".join(each.code for each in snippets)
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setattr(typed_json, "_registered", {})
        server = stack.enter_context(FolderServer(folder))
        if "s3://" in everything:
            stack.enter_context(_s3(folder, patch))
        if "distributed" in everything:
            _keep_dask_small(patch, stack)
        if "torch" in everything:
            _stand_in_for_torch(patch)
        stack.callback(_close_apps, names)
        for snippet in snippets:
            code = re.sub(r"https?://[^/\"'\s]+", server.url, snippet.code)
            schemes = set(re.findall(r"(\w+)://", code))
            assert schemes <= {"http", "s3"}, f"{name} has a kind of URL that no server on loopback stands in for"
            if snippet.is_doctest:
                _run_doctest(code, dict(names), name, snippet.line)
            else:
                exec(compile("\n" * snippet.line + code, name, "exec"), names)


def _run_doctest(code, names, name, line):
    test, report = doctest.DocTestParser().get_doctest(code, names, name, name, line), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, _ = runner.run(test, out=report.append, clear_globs=False)
    _close_apps(test.globs, but=names)
    assert not failed, "".join(report)


def _close_apps(names, but=()):
    """Closes the session of each app and component."""
    for name, value in names.items():
        if isinstance(value, App | Component) and name not in but:
            (value if isinstance(value, App) else value.session).close()


@contextlib.contextmanager
def _s3(folder, patch):
    """A public bucket named "bucket" that holds era5.nc, on loopback."""
    import s3fs
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        url = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, str(folder / "none"))
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": url})
        bucket = s3fs.S3FileSystem(key="test", secret="test", endpoint_url=url, skip_instance_cache=True)
        bucket.mkdir("bucket")
        bucket.pipe_file("bucket/era5.nc", (folder / "era5.nc").read_bytes(), ACL="public-read")
        yield
    finally:
        moto.stop()


def _keep_dask_small(patch, stack):
    """`Client()` gets one worker on loopback and no dashboard, and is closed afterwards."""
    import distributed

    start = functools.partial(distributed.Client.__init__, host="127.0.0.1", n_workers=1, dashboard_address=None)

    def start_and_close_later(client):
        start(client)
        stack.callback(client.close)

    patch.setattr(distributed.Client, "__init__", start_and_close_later)


def _stand_in_for_torch(patch):
    """PyTorch's wheels take gigabytes. This has the two things of it that the pages use, with NumPy for tensors."""

    def data_loader(dataset, batch_size, num_workers=0):
        assert batch_size is None
        return (dataset[number] for number in range(len(dataset)))

    data = types.SimpleNamespace(DataLoader=data_loader)
    torch = types.SimpleNamespace(from_dlpack=np.from_dlpack, utils=types.SimpleNamespace(data=data))
    patch.setitem(sys.modules, "torch", torch)
