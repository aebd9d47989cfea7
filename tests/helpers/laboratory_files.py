"""Small files in the layouts of NWB, NeXus and DECTRIS detectors. Each function gives the path to open."""

import h5py


def nwb(path, values, attrs, rate=None, start=0.0, kind="ElectricalSeries", **datasets):
    with h5py.File(path, "w") as file:
        file.attrs.update(neurodata_type="NWBFile", nwb_version="2.7.0")
        series = file.create_group("acquisition/series")
        series.attrs["neurodata_type"] = kind
        series.update(datasets)
        series.create_dataset("data", data=values, chunks=(2, *values.shape[1:])).attrs.update(attrs)
        if rate is not None:
            series.create_dataset("starting_time", data=start).attrs.update(rate=rate, unit="seconds")
    return path


def nxdata(path, fields, field_attrs=None, **attrs):
    with h5py.File(path, "w") as file:
        file.create_group("entry").attrs["NX_class"] = "NXentry"
        group = file.create_group("entry/data")
        group.attrs.update(NX_class="NXdata", **attrs)
        group.update(fields)
        for name, each in (field_attrs or {}).items():
            group[name].attrs.update(each)
    return path


def eiger(folder, blocks, detector=None):
    """A master file, with a link to a file for each block. A block that is None was never written."""
    links, first = {}, 1
    for number, frames in enumerate(blocks, 1):
        name = f"scan_data_{number:06d}.h5"
        links[f"data_{number:06d}"] = h5py.ExternalLink(name, "/entry/data/data")
        if frames is not None:
            with h5py.File(folder / name, "w") as file:
                block = file.create_dataset("entry/data/data", data=frames, chunks=(1, *frames.shape[1:]))
                block.attrs.update(image_nr_low=first, image_nr_high=first + len(frames) - 1)
            first += len(frames)
    master = nxdata(folder / "scan_master.h5", links, signal="data_000001")
    with h5py.File(master, "a") as file:
        group = file.create_group("entry/instrument/detector")
        group.attrs["NX_class"] = "NXdetector"
        group.update(detector or {})
    return master
