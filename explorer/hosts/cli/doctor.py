"""h5nc doctor"""

import importlib.metadata
import platform
from typing import Any

import click

import explorer
from explorer import entry_points, limits
from explorer.conventions.communities import plugin_conventions
from explorer.decode import codecs
from explorer.decode.gpu.device import GPU
from explorer.decode.kernels.library import library
from explorer.decode.threads import thread_count
from explorer.hosts.cli import options, terminal
from explorer.store.readers import plugin_formats
from explorer.views.kinds import kinds
from explorer.wording import size_text

_PACKAGES = (
    "numpy",
    "h5py",
    "hdf5plugin",
    "imagecodecs",
    "h5netcdf",
    "xarray",
    "panel",
    "bokeh",
    "holoviews",
    "fsspec",
)
_OPTIONAL = {
    "jupyterlab": "the Lab extension",
    "numba": "speed",
    "zarr": "Zarr",
    "eccodes": "GRIB",
    "pyhdf": "HDF4",
    "pydap": "OPeNDAP",
    "s3fs": "s3:// URLs",
    "pyarrow": "to_arrow",
}
_GPU_PACKAGES = ("cupy", "nvidia-libnvcomp")
_OURS = {
    codecs.DEFLATE: "deflate",
    codecs.SHUFFLE: "shuffle",
    codecs.FLETCHER32: "fletcher32",
    codecs.ZSTD: "zstd",
    codecs.BITSHUFFLE: "bitshuffle-lz4",
}
_THEIRS = {
    4: "szip",
    5: "n-bit",
    6: "scale-offset",
    307: "bzip2",
    32004: "lz4",
    32013: "zfp",
    32017: "sz",
    32018: "fcidecomp",
    32024: "sz3",
    32026: "blosc2",
}


@click.command("doctor")
@options.as_json
def command(as_json: bool) -> None:
    """List versions, codecs, devices and plug-ins. It says why any is missing."""
    devices = _devices()
    report = {"versions": _versions(), "codecs": _codecs(), "devices": devices, "plug-ins": _plugins()}
    if as_json:
        terminal.show_json(report)
        return
    for title, rows in report.items():
        if rows:
            terminal.show(title.capitalize())
        for name, finding in rows.items():
            terminal.show(f"  {name:22} {finding}")


def _versions() -> dict[str, str]:
    installed = {str(each.name).lower().replace("_", "-"): each.version for each in importlib.metadata.distributions()}
    found = {
        "h5nc-explorer": explorer.__version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    }
    found |= {name: installed.get(name, f"missing: pip install {name}") for name in _PACKAGES}
    found |= {name: installed.get(name, f"not installed; it is only for {use}") for name, use in _OPTIONAL.items()}
    found |= {name: version for name, version in installed.items() if name.startswith(_GPU_PACKAGES)}
    h5py = _imported("h5py")
    return found | {"libhdf5": h5py if isinstance(h5py, str) else h5py.version.hdf5_version}


def _codecs() -> dict[str, str]:
    found = dict.fromkeys(_OURS.values(), "explorer, on the CPU or the GPU" if GPU.card else "explorer, on the CPU")
    found |= dict.fromkeys(("lzf", "blosc"), "explorer, on the CPU")
    h5py, plugins = _imported("h5py"), _imported("hdf5plugin")
    for number, name in _THEIRS.items():
        if isinstance(h5py, str):
            found[name] = h5py
        elif h5py.h5z.filter_avail(number):
            found[name] = "libhdf5"
        else:
            found[name] = plugins if isinstance(plugins, str) and number > 6 else "missing: this libhdf5 lacks it"
    return found


def _devices() -> dict[str, str]:
    card = GPU.start()
    gpu = f"missing: {GPU.problem}"
    if card:
        gpu = f"{card.name}, keeping up to {size_text(card.resident.budget_bytes)}; it passed the self-check"
    return {
        "cpu": f"{thread_count()} threads, keeping up to {size_text(limits.cache_bytes())}",
        "cpu kernels": "compiled" if library.wait() else f"NumPy stands in for them: {library.problem}",
        "gpu": gpu,
    }


def _plugins() -> dict[str, str]:
    plugin_formats(), plugin_conventions(), kinds()
    found = {key: f"loaded from {point.value}" for key, point in entry_points.declared().items()}
    for key, problem in entry_points.problems.items():
        point = entry_points.declared().get(key)
        found[key] = f"failed: {point.value}: {problem}" if point else f"failed: {problem}"
    return {f"{name} ({group})": finding for (group, name), finding in found.items()}


def _imported(name: str) -> Any:
    """The module, or why it is missing."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        return f"missing: {name} cannot be imported ({error})"
