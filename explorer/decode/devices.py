"""Devices by name."""

from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.decode.gpu.device import GPU
from explorer.errors import ExplorerError

BY_NAME: dict[str, Device] = {"auto": AUTO, "cpu": CPU, "gpu": GPU}
NAMES = tuple(BY_NAME)


def portable_name(device: Device) -> str:
    """What another process resolves in its place. A cluster stays behind, and leaves its local device."""
    local: Device = getattr(device, "local", device)
    return local.name if local.name in NAMES else "cpu"


def resolve(name: str) -> Device:
    """Only "gpu" waits for the card, and raises if there is none that works."""
    if name not in NAMES:
        raise ExplorerError(f"device must be 'auto', 'cpu' or 'gpu', not {name!r}")
    if name == "gpu" and not GPU.start():
        raise ExplorerError(f"the GPU cannot be used: {GPU.problem}")
    return BY_NAME[name]
