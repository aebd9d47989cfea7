"""Times GRIB, HDF4 and OPeNDAP beside xarray with cfgrib, pyhdf, and xarray with pydap.

Run it as `python -m benchmarks.other_formats FOLDER`. Each job includes opening the file, with empty caches.
"""

import importlib
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

SHAPE = (48, 721, 1440)
REPEATS = 3


def frame(step):
    y, x = np.ogrid[: SHAPE[1], : SHAPE[2]]
    return 280 + 20 * np.cos(y / 120) * np.sin(x / 90 + step) + np.random.default_rng(step).normal(0, 0.3, SHAPE[1:])


def write(folder):
    import eccodes
    from pyhdf.SD import SD, SDC

    keys = {"Ni": SHAPE[2], "Nj": SHAPE[1], "shortName": "2t", "bitsPerValue": 16}
    keys |= {"latitudeOfFirstGridPoint": 90_000_000, "latitudeOfLastGridPoint": -90_000_000}
    keys |= {"longitudeOfFirstGridPoint": 0, "longitudeOfLastGridPoint": 359_750_000}
    keys |= {"iDirectionIncrement": 250_000, "jDirectionIncrement": 250_000}
    for packing in ("simple", "ccsds"):
        with open(folder / f"{packing}.grib2", "wb") as stream:
            for step in range(SHAPE[0]):
                handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
                eccodes.codes_set_key_vals(handle, keys | {"step": step, "packingType": f"grid_{packing}"})
                eccodes.codes_set_values(handle, frame(step).ravel())
                eccodes.codes_write(handle, stream)
                eccodes.codes_release(handle)
    file = SD(str(folder / "deflate.hdf"), SDC.WRITE | SDC.CREATE | SDC.TRUNC)
    dataset = file.create("t2m", SDC.INT16, SHAPE)
    dataset.setcompress(SDC.COMP_DEFLATE, 1)
    dataset[:] = np.stack([(frame(step) * 100).astype("i2") for step in range(SHAPE[0])])
    dataset.scale_factor = 0.01
    file.end()


def serve(urls):
    from pydap.handlers.lib import BaseHandler
    from pydap.model import BaseType, DatasetType

    from tests.helpers.dap_server import served

    dataset = DatasetType("a")
    dataset["t2m"] = BaseType(
        "t2m", np.stack([frame(step).astype("f4") for step in range(SHAPE[0])]), dims=tuple("tyx")
    )
    with served(BaseHandler(dataset)) as (url, _):
        urls.put(f"{url}/dodsC/a")
        time.sleep(3600)


def ours(target, job):
    import explorer
    from explorer.decode.cache import cache

    cache.clear()
    with explorer.open(target) as store:
        return store["t2m"][24].mean(dtype="f8") if job == "map" else store["t2m"].stats().mean


def theirs(target, job):
    import xarray

    if target.endswith(".hdf"):
        dataset = importlib.import_module("pyhdf.SD").SD(target).select("t2m")
        values = (dataset[24] if job == "map" else dataset[:]) * dataset.scale_factor
    else:
        options = {"engine": "cfgrib", "indexpath": ""} if target.endswith(".grib2") else {"engine": "pydap"}
        variable = xarray.open_dataset(target, **options)["t2m"]
        values = (variable[24] if job == "map" else variable).values
    if job == "statistics":
        values.min(), values.max(), values.std()
    return values.mean(dtype="f8")


def timed(side, target, job):
    started = time.perf_counter()
    return side(target, job), time.perf_counter() - started


def main(folder, *only):
    # Each side has a process of its own, since ecCodes must not share one with pyproj.
    context = multiprocessing.get_context("spawn")
    with context.Pool(1) as our_process, context.Pool(1) as their_process:
        if not (folder / "deflate.hdf").exists():
            their_process.apply(write, (folder,))
        for name in only or ("simple.grib2", "ccsds.grib2", "deflate.hdf", "dap"):
            target = str(folder / name)
            if name == "dap":
                context.Process(target=serve, args=(urls := context.Queue(),), daemon=True).start()
                target = urls.get()
            for job in ("map", "statistics"):
                sides = (our_process, ours), (their_process, theirs)
                runs = np.array([[on.apply(timed, (side, target, job)) for on, side in sides] for _ in range(REPEATS)])
                np.testing.assert_allclose(runs[:, 0, 0], runs[:, 1, 0], rtol=1e-6)
                best = runs[:, :, 1].min(axis=0)
                print(f"{name:13} {job:11} ours {best[0]:.3f} s, theirs {best[1]:.3f} s", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
