"""The ways in which a call to libhdf5 fails, and its errors in plain words."""

import re


class NeedsSwmr(BaseException):
    """A linked file has a SWMR writer. Virtual sources open as their parent did, so every file must be reopened."""


def message_of(error: Exception) -> str:
    return " ".join(str(error.args[-1] if error.args else type(error).__name__).split())


def explain(error: Exception) -> str:
    """The likely cause of an error that h5py raised while reading."""
    text = message_of(error)
    if cut := re.search(r"truncated file: eof = (\d+), sblock->base_addr = (\d+), stored_eof = (\d+)", text):
        return f"the file is truncated: it has {int(cut[1]) + int(cut[2]):,} of its {int(cut[3]):,} bytes"
    if "already open for write" in text:
        return "libhdf5 refuses it because it is marked as open for writing (`h5clear -s` resets the mark)"
    if isinstance(error, MemoryError):
        return "it asks for more memory than there is; the file is probably damaged"
    return f"libhdf5 cannot read it; the file may be damaged or truncated ({text})"
