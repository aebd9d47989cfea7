"""The public files in ../shared, and the answers that come with them."""

import json
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np

SHARED = Path(__file__).resolve().parents[3] / "shared"


CORPUS = SHARED / "corpus"


FILES = sorted(str(path.relative_to(CORPUS)) for path in CORPUS.glob("*/*")) or ["absent"]


CLASSIC = [name for name in FILES if not h5py.is_hdf5(CORPUS / name)]


EXPECTED = SHARED / "cases" / "expected.json"


CHECKS = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else [{"file": "absent", "path": ""}]


def as_lists(value):
    if isinstance(value, np.ndarray) and value.ndim:
        return [as_lists(each) for each in value]
    if value is None or value is np.ma.masked or (not isinstance(value, np.void) and value != value):
        return None
    if isinstance(value, np.datetime64):
        return str(value.astype("M8[s]"))
    if hasattr(value, "isoformat"):
        return value.isoformat()
    value = value.item() if isinstance(value, np.generic) else value
    return (
        [value.real, value.imag] if isinstance(value, complex) else list(value) if isinstance(value, tuple) else value
    )
