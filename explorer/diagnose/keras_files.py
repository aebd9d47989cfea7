"""Describes Keras's HDF5 files without Keras: whole models, and weights alone. Nothing in them is ever run."""

import itertools
import json
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute.statistics import histogram
from explorer.decode.array import Array
from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.formats.slabs import Slabs
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, join, parent, text_attribute
from explorer.store.tree import walk

_BINS = 32


@dataclass(frozen=True)
class Weight:
    """One array of a layer, with a histogram of its values."""

    name: str
    """As the file lists it."""
    path: str
    """Its path in the file."""
    shape: tuple[int, ...]
    """In Keras's order of axes."""
    low: float = math.nan
    """The least finite value."""
    high: float = math.nan
    """The greatest finite value."""
    counts: tuple[int, ...] = ()
    """The finite values in equal bins from `low` to `high`; empty if there is none."""
    nans: int = 0
    """The number of NaN values."""
    infinities: int = 0
    """The number of infinite values."""
    problem: str | None = None
    """Why its values cannot be read."""


@dataclass(frozen=True)
class Layer:
    """One layer of a Keras model."""

    name: str
    """As the file lists it."""
    type: str
    """Its Keras class. It is empty in a file of weights alone."""
    input_shape: tuple[int | None, ...] | None
    """Where the file gives it, which is for input layers."""
    weights: tuple[Weight, ...]
    """A `Weight` for each of its arrays."""

    @property
    def parameters(self) -> int:
        """The number of values in its weights."""
        return sum(math.prod(each.shape) for each in self.weights)


@dataclass(frozen=True)
class ModelSummary:
    """What a Keras file holds."""

    settings: tuple[tuple[str, str], ...]
    """The model's and the training's settings, as pairs of a name and a text."""
    layers: tuple[Layer, ...]
    """A `Layer` for each, in the file's order."""

    @property
    def parameters(self) -> int:
        """The number of values in all weights."""
        return sum(each.parameters for each in self.layers)


def model_summary(snapshot: Snapshot, job: Job | None = None) -> ModelSummary | None:
    """Summarises a Keras file's settings, layers and weights. It reads every weight.

    Args:
        snapshot: A store's `file.snapshot()`.
        job: A `Job`, for progress and cancelling.

    Returns:
        `ModelSummary`, or None if the file is not a Keras model.

    Example:
        >>> training.model_summary(explorer.open("model.h5").file.snapshot()).layers[0].name
        'dense'
    """
    if (paths := weight_paths(snapshot)) is None:
        return None
    attrs, job = snapshot.node("/").attrs, job or Job()
    model = _config(attrs, "model_config")
    listed = model.get("config")
    listed = listed.get("layers") if isinstance(listed, dict) else listed  # Before Keras 2.2.3, a bare list.
    described = {
        str(each["config"].get("name")): each["config"] | each
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, dict) and isinstance(each.get("config"), dict)
    }
    layers = []
    for done, (name, own) in enumerate(paths.items()):
        job.report(done, len(paths))
        about = described.get(name, {})
        shape = about.get("batch_input_shape") or about.get("batch_shape")
        measured = tuple(_measure(snapshot, *each, job.silent()) for each in own.items())
        kind = str(about.get("class_name", ""))
        layers.append(Layer(name, kind, tuple(shape) if isinstance(shape, list) else None, measured))
    training = _config(attrs, "training_config")
    optimizer = training.pop("optimizer_config", None)
    settings = {"model": model.get("class_name")} | {name: attrs.get(name) for name in ("keras_version", "backend")}
    if isinstance(optimizer, dict) and isinstance(optimizer.get("config"), dict):
        training |= {"optimizer": optimizer.get("class_name")} | optimizer["config"]
    rows = ((name.replace("_", " "), _setting_text(value)) for name, value in (settings | training).items())
    return ModelSummary(tuple(row for row in rows if row[1]), tuple(layers))


def weight_paths(snapshot: Snapshot) -> dict[str, dict[str, str]] | None:
    """For each layer, its weights' paths by their names. It is None for a file that is not a Keras model."""
    top = "/model_weights" if _is_group(snapshot, "/model_weights") else "/"
    attrs = snapshot.node(top).attrs
    if "layer_names" in attrs or "layer_names0" in attrs:
        groups = _names(attrs, "layer_names")
        listed = {
            layer: _names(snapshot.node(join(top, layer)).attrs, "weight_names")
            for layer in (*groups, "top_level_model_weights")
            if layer in groups or _is_group(snapshot, join(top, layer))
        }
        uses = Counter(name for names in listed.values() for name in names)
        return {
            layer: {name if uses[name] == 1 else f"{layer}/{name}": join(top, f"{layer}/{name}") for name in names}
            for layer, names in listed.items()
            if names or layer in groups
        }
    if not (_is_group(snapshot, "/vars") and _is_group(snapshot, "/layers")):
        return None
    # Keras 3's .weights.h5 numbers each layer's weights in a group called vars.
    layers: dict[str, dict[str, str]] = {}
    for node in walk(snapshot):
        if node.kind == "variable" and parent(node.path).endswith("/vars") and not node.path.startswith("/optimizer"):
            layer = parent(parent(node.path)).removeprefix("/layers").strip("/") or "model"
            layers.setdefault(layer, {})[f"{layer}/{node.name}"] = node.path
    return layers


def _is_group(snapshot: Snapshot, path: str) -> bool:
    try:
        return snapshot.node(path).kind == "group"
    except NodeNotFoundError:
        return False


def _names(attrs: Attributes, key: str) -> list[str]:
    """Keras splits a list that is too long for one attribute into key0, key1 and so on."""
    parts = [key] if key in attrs else itertools.takewhile(attrs.__contains__, (f"{key}{n}" for n in itertools.count()))
    return [str(name) for part in parts for name in np.ravel(attrs[part])]


def _config(attrs: Attributes, name: str) -> dict[str, Any]:
    try:
        found = json.loads(text_attribute(attrs, name))
    except (ValueError, RecursionError):
        return {}  # The weights are still worth showing, and so is the attribute, in the inspector.
    return found if isinstance(found, dict) else {}


def _setting_text(value: Any) -> str:
    if isinstance(value, dict) and "class_name" in value:
        return str(value["class_name"])
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_setting_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(filter(None, map(_setting_text, value)))
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _measure(snapshot: Snapshot, name: str, path: str, job: Job) -> Weight:
    shape: tuple[int, ...] = ()
    low, high, nans, infinities = math.inf, -math.inf, 0, 0
    try:
        array = Array.at(snapshot, path, raw=True)
        shape, whole = array.shape, array.select()
        if not array.numeric:
            return Weight(name, path, shape, problem=f"it holds {array.info.type_name} values")
        for _, slab in Slabs.of_selection(array, whole, job=job).read():
            nans, infinities = nans + int(np.isnan(slab).sum()), infinities + int(np.isinf(slab).sum())
            if (finite := slab[np.isfinite(slab)] if nans or infinities else slab).size:
                low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        if low > high:
            return Weight(name, path, shape, nans=nans, infinities=infinities)
        if low == high:
            low, high = low - max(0.5, abs(low) / 2), high + max(0.5, abs(high) / 2)
        counts = tuple(histogram(array, whole, low, high, _BINS, job=job).tolist())
    except ExplorerError as error:
        job.check()
        return Weight(name, path, shape, problem=str(error))
    return Weight(name, path, shape, low, high, counts, nans, infinities)
