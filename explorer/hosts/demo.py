"""Small sample files, made up on the spot: a year of weather, and a powder diffraction scan."""

import os
from pathlib import Path

import numpy as np

from explorer.write.output import written_whole


def write_demo(folder: str | os.PathLike[str] = ".") -> tuple[Path, Path]:
    """Writes two sample files: a year of weather, and a powder diffraction scan. It overwrites nothing.

    Args:
        folder: Where to write them. It is made if need be.

    Returns:
        The paths of the two files.

    Example:
        >>> [path.name for path in write_demo()]
        ['climate.nc', 'detector.nxs']
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = Path(folder, "climate.nc"), Path(folder, "detector.nxs")
    for path, write in zip(paths, (_climate, _detector), strict=True):
        if not path.exists():
            with written_whole(path, force=False) as partial:
                write(partial)
    return paths


def _eddies(rng: np.random.Generator, shape: tuple[int, int], slope: float) -> np.ndarray:
    """The spectrum of a smooth random field with unit variance."""
    wavenumber = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None, :])
    spectrum = np.fft.rfft2(rng.standard_normal(shape)) * (wavenumber + 0.025) ** slope
    return spectrum / np.fft.irfft2(spectrum, shape).std()


def _climate(path: Path) -> None:
    import h5netcdf

    rng, shape, days = np.random.default_rng(7), (181, 360), np.arange(0, 365, 10)
    lat, lon = np.linspace(90, -90, shape[0]), np.arange(shape[1]) - 180.0
    phi, drift = np.radians(lat)[:, None], np.exp(-2j * np.pi * np.fft.rfftfreq(shape[1]))
    pressure, stirring = _eddies(rng, shape, -5), _eddies(rng, shape, -2.6)
    storms = np.sin(2 * phi) ** 2 + 0.15 * np.cos(phi)
    fields: dict[str, list[np.ndarray]] = {"t2m": [], "u10": [], "v10": []}
    for day in days:
        stream, warmth = (
            np.fft.irfft2(each * drift ** (speed * day), shape) for each, speed in ((pressure, 0.5), (stirring, 0.3))
        )
        sun = np.radians(12) * np.sin(2 * np.pi * (day - 100) / 365)
        fields["t2m"].append(
            246
            + 55 * np.cos(0.93 * (phi - sun) + 0.09 * stream * storms).clip(0) ** 1.4
            + 2.2 * warmth * (storms + 0.2)
        )
        southward, eastward = np.gradient(stream)
        fields["u10"].append(-6 * np.cos(3.6 * phi) * np.cos(phi) + 45 * southward * storms)
        fields["v10"].append(45 * eastward * storms)

    with h5netcdf.File(path, "w") as file:
        file.attrs.update(Conventions="CF-1.11", title="A made-up year of weather", source="h5nc view --demo")
        for name, values, attrs in (
            ("time", days.astype("f8"), {"units": "days since 2024-01-01", "calendar": "standard"}),
            ("lat", lat, {"units": "degrees_north", "long_name": "latitude"}),
            ("lon", lon, {"units": "degrees_east", "long_name": "longitude"}),
        ):
            file.dimensions[name] = len(values)
            file.create_variable(name, (name,), data=values).attrs.update(attrs)
        for name, title, units, offset in (
            ("t2m", "2 metre temperature", "K", 275),
            ("u10", "10 metre eastward wind", "m s-1", 0),
            ("v10", "10 metre northward wind", "m s-1", 0),
        ):
            packed = np.rint((np.stack(fields[name]) - offset) / 0.01).astype("i2")
            storage = {"chunks": (1, *shape), "compression": "gzip", "compression_opts": 1, "shuffle": True}
            variable = file.create_variable(
                name, ("time", "lat", "lon"), data=packed, fillvalue=np.int16(-32767), **storage
            )
            variable.attrs.update(
                long_name=title, units=units, scale_factor=np.float32(0.01), add_offset=np.float32(offset)
            )


def _detector(path: Path) -> None:
    import h5py
    import hdf5plugin

    rng, kelvins = np.random.default_rng(11), np.linspace(300, 850, 12)
    y, x = np.ogrid[:512, :512]
    radius, angle = np.hypot(y - 270, x - 246), np.arctan2(y - 270, x - 246)
    # A face-centred cubic lattice, whose rings close in as it expands.
    rings = 52 * np.sqrt([3, 4, 8, 11, 12, 16, 19, 20, 24, 27, 32])
    with h5py.File(path, "w") as file:
        group = file.create_group("entry/data")
        file.attrs["default"] = "entry"
        file["entry"].attrs.update(NX_class="NXentry", default="data")
        file["entry/title"] = "A made-up powder, heated"
        group.attrs.update(
            NX_class="NXdata",
            signal="counts",
            axes=["temperature", "y", "x"],
            SILX_style='{"signal_scale_type": "log"}',
        )
        for name, values, units in (
            ("temperature", kelvins, "K"),
            ("y", 0.172 * np.arange(512), "mm"),
            ("x", 0.172 * np.arange(512), "mm"),
        ):
            group.create_dataset(name, data=values.round(3)).attrs["units"] = units
        counts = group.create_dataset(
            "counts", (len(kelvins), 512, 512), "u4", chunks=(1, 512, 512), **hdf5plugin.Bitshuffle()
        )
        counts.attrs.update(long_name="Scattered photons", units="counts")
        for frame, kelvin in enumerate(kelvins):
            rate = 6 + 260 * np.exp(-radius / 55)
            for number, ring in enumerate(rings * (1 - 9e-5 * (kelvin - 300))):
                texture = 1 + 0.7 * np.cos(6 * angle + 2 * number)
                rate = rate + 900 / (1 + number) * texture / (1 + ((radius - ring) / 1.3) ** 2)
            counts[frame] = rng.poisson(rate * (radius > 14))
