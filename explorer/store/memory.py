"""Arrays, on the host or a GPU, and xarray objects behind the reader contract, so that they get the same viewer."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cftime
import numpy as np

from explorer.errors import ExplorerError
from explorer.store.file import File
from explorer.store.listing import Listing
from explorer.store.model import Attributes, Box, BoxValues, Dimension, NodeInfo, Storage, VariableInfo, join
from explorer.store.source import Version
from explorer.wording import dtype_text

_DLPACK_CUDA = (2, 13)
"""kDLCUDA and kDLCUDAManaged."""
_TIME_UNITS = {"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds"}


class MemorySource:
    path: str | None = None
    slow = False
    concurrency = 0

    def __init__(self, name: str) -> None:
        self.name, self._version = name, Version(0, uuid.uuid4().int)

    def version(self, since: float | None = None) -> Version:
        return self._version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        raise TypeError("an array in memory has no stored bytes")


class MemoryReader(Listing):
    """Slices its arrays only when asked, so lazy ones stay lazy."""

    def __init__(self, name: str, target: Any) -> None:
        self._boxes: dict[str, Callable[[Box], np.ndarray]] = {}
        self.on_card: dict[str, Any] = {"/values": target} if _on_card(target) else {}
        """The variables that are CuPy arrays."""
        super().__init__(name, list(self._describe(target)))

    def format(self) -> str:
        return "in memory"

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        return [BoxValues(self._boxes[path](box)) for box in boxes]

    def _describe(self, target: Any) -> Iterator[NodeInfo]:
        if not is_xarray(target):
            yield NodeInfo(path="/", kind="group")
            dims = tuple(Dimension(f"dim_{axis}", named=False) for axis in range(target.ndim))
            yield self._variable("/values", target, dims, {})
        elif hasattr(target, "subtree"):
            for node in target.subtree:
                yield from self._dataset(join("/", node.relative_to(target)), node.to_dataset())
        elif hasattr(target, "data_vars"):
            yield from self._dataset("/", target)
        else:
            import xarray

            array = xarray.DataArray(target)
            name = "values" if array.name is None or array.name in array.coords else array.name
            yield from self._dataset("/", array.to_dataset(name=name))

    def _dataset(self, group: str, dataset: Any) -> Iterator[NodeInfo]:
        yield NodeInfo(path=group, kind="group", attrs=_attributes(dataset.attrs))
        paths = {name: join(group, str(name).replace("/", "\N{DIVISION SLASH}")) for name in dataset.variables}
        coordinates = {name: set(dataset.variables[name].dims) for name in dataset.coords}
        for name, variable in dataset.variables.items():
            dims = tuple(Dimension(str(dim), paths.get(dim)) for dim in variable.dims)
            attrs = _attributes(variable.attrs)
            if "grid_mapping" in variable.encoding:
                attrs["grid_mapping"] = variable.encoding["grid_mapping"]
            own = set(variable.dims)
            others = [str(each) for each, along in coordinates.items() if along <= own and each not in own]
            if others and name not in coordinates:
                attrs["coordinates"] = " ".join(others)
            yield self._variable(paths[name], variable, dims, attrs)

    def _variable(self, path: str, array: Any, dims: tuple[Dimension, ...], attrs: Attributes) -> VariableInfo:
        dtype, coding, convert = _as_stored(array)
        if not coding and _wraps_gpu_array(array):
            array = self.on_card[path] = _as_cupy(array.data)
        self._boxes[path] = lambda box: convert(_to_host(array[(*box, ...)]))
        return VariableInfo(
            path=path,
            attrs=attrs,
            coding=coding,
            shape=tuple(array.shape),
            dims=dims,
            dtype=dtype,
            type_name=dtype_text(array.dtype) if isinstance(array.dtype, np.dtype) else str(array.dtype),
            storage=Storage("memory", tuple(array.shape)),
            text_encoding="utf-8" if dtype.kind == "O" else None,
        )


def _as_stored(array: Any) -> tuple[np.dtype, Attributes, Callable[[Any], np.ndarray]]:
    """How a file would store these values: the stored type, the CF attributes that decode it, and the encoder."""
    dtype: Any = array.dtype if isinstance(array.dtype, np.dtype) else np.dtype(object)
    if np.ma.is_masked(array) and dtype.kind in "iubfc":
        if dtype.kind in "iu":
            used = np.unique(array.compressed())
            limits = np.iinfo(dtype)
            spare = (each for each in range(limits.max, limits.min - 1, -1) if dtype.type(each) not in used)
            if (marker := next(spare, None)) is not None:
                return dtype, {"_FillValue": dtype.type(marker)}, lambda values: np.ma.filled(values, marker)
        wide = np.result_type(dtype, np.float32)
        return wide, {}, lambda values: np.ma.filled(values.astype(wide), np.nan)
    if dtype.kind in "Mm":
        unit = np.datetime_data(dtype)[0] if np.datetime_data(dtype)[0] in _TIME_UNITS else "s"
        coding: Attributes = {"_FillValue": np.int64(np.iinfo(np.int64).min)}
        if dtype.kind == "M":
            coding |= {
                "units": f"{_TIME_UNITS.get(unit, 'seconds')} since 1970-01-01",
                "calendar": "proleptic_gregorian",
            }
        else:
            coding["units"] = _TIME_UNITS.get(unit, "seconds")
        return np.dtype(np.int64), coding, lambda values: values.astype(f"{dtype.kind}8[{unit}]").view(np.int64)
    first = np.asarray(array[(0,) * array.ndim]).item() if dtype.kind == "O" and array.size else None
    if isinstance(first, cftime.datetime):
        coding = {"units": "microseconds since 1970-01-01", "calendar": first.calendar}
        return np.dtype(np.int64), coding, lambda values: np.asarray(cftime.date2num(values, **coding), np.int64)
    if dtype.kind in "OUT":
        encode = np.vectorize(lambda each: each if isinstance(each, bytes) else str(each).encode(), otypes=[object])
        return np.dtype(object), {}, lambda values: encode(values.astype(object))
    return dtype, {}, np.asarray


def _attributes(attrs: Any) -> Attributes:
    return {str(name): value for name, value in attrs.items()}


def is_xarray(target: Any) -> bool:
    return any(kind.__module__.startswith("xarray.") for kind in type(target).__mro__)


def is_array(target: Any) -> bool:
    """Whether it is an xarray object, or speaks NumPy's protocols, DLPack or CUDA's array interface."""
    if isinstance(target, type | str | bytes):
        return False
    if is_xarray(target) or _on_card(target) or hasattr(target, "__dlpack__") or hasattr(target, "__array_interface__"):
        return True
    return hasattr(target, "__array__") and hasattr(target, "shape")


def memory_file(target: Any) -> File:
    """The values are shown as they are, and not copied. CF attributes that came with them are not applied again."""
    if not is_array(target):
        raise ExplorerError(f"a {type(target).__name__} is not an array")
    name = f"<{type(target).__name__}>"
    if not is_xarray(target) and not (hasattr(target, "dtype") and hasattr(target, "chunks")):
        target = target.detach() if hasattr(target, "requires_grad") else target  # PyTorch exports no gradient.
        try:
            target = _as_cupy(target) if _on_card(target) else _as_numpy(target)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise ExplorerError(f"{name} cannot be shared ({reason}); convert it to a NumPy type first") from None
    return File(MemorySource(name), reader=MemoryReader(name, target))


def _on_card(target: Any) -> bool:
    # The class is asked first, since the property raises for a tensor that needs a gradient or is on the host.
    if hasattr(type(target), "__dlpack_device__"):
        with contextlib.suppress(BufferError, ValueError, TypeError):
            return target.__dlpack_device__()[0] in _DLPACK_CUDA
    return not is_xarray(target) and hasattr(target, "__cuda_array_interface__")


def _wraps_gpu_array(array: Any) -> bool:
    """An xarray variable's `data` would load a lazy array, so this looks at that of an empty slice."""
    if not is_xarray(array) or array.chunks:
        return False
    try:
        return _on_card(array[(slice(0, 0),) * array.ndim].data)
    except Exception:  # It is in a file that cannot be read, which is reported when its values are shown.
        return False


def _as_cupy(target: Any) -> Any:
    try:
        import cupy
    except ImportError:
        raise ExplorerError("an array on a GPU needs CuPy (pip install 'cupy-cuda13x[ctk]')") from None
    shares_dlpack = hasattr(target, "__dlpack__") and not isinstance(target, cupy.ndarray)
    array = cupy.from_dlpack(target) if shares_dlpack else cupy.asarray(target)
    with array.device:
        cupy.cuda.get_current_stream().synchronize()  # Other threads read it, on streams of their own.
    return array


def _as_numpy(target: Any) -> np.ndarray:
    if hasattr(target, "__array__") or hasattr(target, "__array_interface__"):
        return target if np.ma.isMA(target) else np.asarray(target)
    return np.from_dlpack(target)


def _to_host(values: Any) -> np.ndarray:
    return values.get() if _on_card(values) else np.asanyarray(values)
