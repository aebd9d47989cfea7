"""The values of NeXus fields: NXdata's scaling, and the gaps and bad pixels of DECTRIS detectors (Eiger, Arina)."""

import math
import re
from dataclasses import replace

import numpy as np

from explorer.decode.cache import cache
from explorer.decode.packing import Metadata, Packing, Stated, one_number
from explorer.store.model import PixelMask, VariableInfo, join, parent, text_attribute

BLOCK_NAME = re.compile(r"data_(\d{6})")
"""The links of a master file, each to a block of frames."""
_MODELS = re.compile("eiger|arina", re.IGNORECASE)
_MOST_DEVICES = 64


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    if info.netcdf or parent(info.path) == "/":
        return None
    kind = "" if info.outside_nexus else text_attribute(metadata.attrs(parent(info.path)), "NX_class")
    if kind not in ("NXdata", "NXdetector") and "image_nr_low" not in info.attrs:
        return None
    scaled, gaps = _scaling(info, metadata) if kind == "NXdata" else None, _gaps(info, metadata, kind)
    if scaled and gaps:
        return replace(scaled, missing=gaps.missing, correction=gaps.correction, notes=scaled.notes + gaps.notes)
    return scaled or gaps


def _scaling(info: VariableInfo, metadata: Metadata) -> Packing | None:
    """Unlike CF, NXdata adds first: the value is (stored + offset) × scaling factor."""
    home = parent(info.path)
    signal = text_attribute(metadata.attrs(home), "signal")
    is_marked = [str(each).strip() for each in np.ravel(info.attrs.get("signal", ()))] == ["1"]
    is_signal = info.name == signal if signal else is_marked or info.name == "data"

    def field(name: str) -> VariableInfo | None:
        """The bare name is deprecated, and is the signal's."""
        bare = [join(home, name)] if is_signal and info.name != name else []
        return metadata.variable(f"{info.path}_{name}", *bare)

    fields = field("scaling_factor"), field("offset")
    if not (fields[0] or (fields[1] and math.prod(fields[1].shape) == 1)):
        return None  # An offset for each point of a scan is a motor's position.
    if longer := [each.path for each in fields if each and math.prod(each.shape) != 1]:
        note = f"the values are left as stored, because {longer[0]} is not one number"
        return Packing("NXdata", replaces=("units",), notes=(note,))
    scale, offset = (metadata.dataset(each.path) if each else None for each in fields)
    if scale and offset and (factor := one_number(scale)) is not None and (shift := one_number(offset)) is not None:
        offset = Stated(np.float64(shift) * np.float64(factor), f"{offset.source} × {scale.source}")
    return Packing("NXdata", scale, offset, units=metadata.attribute("units", info.path), replaces=("units",))


def _gaps(info: VariableInfo, metadata: Metadata, kind: str) -> Packing | None:
    is_block = "image_nr_low" in info.attrs or bool(BLOCK_NAME.fullmatch(info.name))
    if info.dtype.kind not in "iu" or len(info.shape) < 2 or not (is_block or info.name == "data"):
        return None
    detector = parent(info.path) if kind == "NXdetector" else _detector_of(parent(parent(info.path)), metadata)
    if not (is_block or (detector and _is_from_dectris(detector, parent(info.path), metadata))):
        return None
    ends = np.iinfo(info.dtype)
    # Signed frames come from other writers, in whose files small negative counts can be real.
    marker = info.dtype.type(ends.max if info.dtype.kind == "u" else ends.min)
    missing = [Stated(marker, "the detector's gap value")]
    if info.dtype.itemsize == 8:  # No detector counts in 64 bits: a virtual dataset has widened its blocks.
        missing.append(Stated(2**32 - 1, "the detector's gap value"))
    elif info.dtype.kind == "i" and info.storage.layout == "virtual":  # HDF5 clips the blocks' unsigned gap value.
        missing.append(Stated(ends.max, "the detector's gap value"))
    if not detector:
        return Packing("DECTRIS", missing=tuple(missing))
    depth = metadata.dataset(join(detector, "bit_depth_image"))
    if depth and (bits := one_number(depth)) in (8, 16, 32) and bits < ends.bits:
        missing.append(Stated(2 ** int(bits) - 1, depth.source))
    found = Packing("DECTRIS", missing=tuple(missing))
    mask = metadata.variable(join(detector, "pixel_mask"), join(detector, "detectorSpecific/pixel_mask"))
    if not mask:
        return found
    if mask.shape != info.shape[-2:] or mask.dtype.kind not in "iub" or mask.problem:
        return replace(found, notes=(f"{mask.path} is not applied: it is not a frame of whole numbers",))

    def excluded() -> np.ndarray:
        """NXdetector: the low 16 bits exclude a pixel, and the higher ones only mark it."""
        key = ("excluded pixels", metadata.snapshot.identity(mask))
        return cache.get_or_load(key, lambda: metadata.read(mask).astype(np.uint16) != 0)

    return replace(found, correction=PixelMask(mask.path, excluded, marker))


def _is_from_dectris(detector: str, home: str, metadata: Metadata) -> bool:
    """A beamline's own NXmx file has no `detectorSpecific`, but names the model or lists the blocks."""
    if metadata.node(join(detector, "detectorSpecific")) or metadata.node(join(home, "data_000001")):
        return True
    about = metadata.variable(join(detector, "description"))
    return bool(about and math.prod(about.shape) == 1 and _MODELS.search(str(metadata.read(about))))


def _detector_of(entry: str, metadata: Metadata) -> str | None:
    """The entry's only detector, or the one that has the usual name."""
    instrument = metadata.node(join(entry, "instrument"))
    if not instrument or instrument.kind != "group":
        return None
    if metadata.node(usual := join(instrument.path, "detector")):
        return usual
    devices = metadata.snapshot.children(instrument.path, 0, _MOST_DEVICES)
    detectors = [each.path for each in devices if text_attribute(each.attrs, "NX_class") == "NXdetector"]
    return detectors[0] if len(detectors) == 1 else None
