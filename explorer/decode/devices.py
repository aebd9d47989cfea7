"""Devices by name."""

from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.decode.gpu.device import GPU
from explorer.errors import ExplorerError

NAMES = ("auto", "cpu", "gpu")


def resolve(name: str) -> Device:
    """Only "gpu" waits for the card, and raises if there is none that works."""
    if name not in NAMES:
        raise ExplorerError(f"device must be 'auto', 'cpu' or 'gpu', not {name!r}")
    if name == "gpu" and not GPU.start():
        raise ExplorerError(f"the GPU cannot be used: {GPU.problem}")
    return GPU if name == "gpu" else AUTO if name == "auto" else CPU
